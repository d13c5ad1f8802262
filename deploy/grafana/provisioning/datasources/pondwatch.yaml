# Grafana fills in the variables from its environment.
apiVersion: 1
datasources:
  - name: Pondwatch
    uid: pondwatch
    type: influxdb
    access: proxy
    url: $INFLUXDB_URL
    # For InfluxDB 2 or 3, give the bucket as the database and a token as the password.
    user: $INFLUXDB_READ_USER
    secureJsonData:
      password: $INFLUXDB_READ_PASSWORD
    jsonData:
      dbName: $INFLUXDB_DATABASE
      httpMode: GET
      timeInterval: 15m
