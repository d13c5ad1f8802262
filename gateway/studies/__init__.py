"""Studies of a user's own data with the papers' methods: compare, reduct and yield."""
