apiVersion: 1
providers:
  - name: Pondwatch
    type: file
    folder: Pondwatch
    options:
      path: /etc/grafana/pondwatch
