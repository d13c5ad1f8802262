# Mosquitto, InfluxDB and Grafana beside Pondwatch, which itself runs on the host.
# Put the four passwords in deploy/.env, as docs/dashboards.md shows, then: docker compose up -d
name: pondwatch

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    ports: ["1883:1883"]
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in deploy/.env}
    volumes:
      - ./mosquitto/container.conf:/mosquitto/config/mosquitto.conf:ro
      - ./mosquitto/pondwatch.conf:/etc/mosquitto/conf.d/pondwatch.conf:ro
      - ./mosquitto/acl:/mosquitto/config/acl:ro
      - mosquitto-logins:/etc/mosquitto/pondwatch
      - mosquitto-data:/mosquitto/data
    command:
      - sh
      - -ec
      - |
        cd /etc/mosquitto/pondwatch
        cp /mosquitto/config/acl acl
        touch passwords
        mosquitto_passwd -b passwords pondwatch "$$MQTT_PASSWORD"
        chmod 600 acl passwords
        chown mosquitto:mosquitto acl passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf

  influxdb:
    <<: *service
    image: influxdb:1.12.4
    ports: ["127.0.0.1:8086:8086"]
    environment:
      INFLUXDB_DB: pondwatch
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_LOG_ENABLED: "false"
      INFLUXDB_MONITOR_STORE_ENABLED: "false"
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_ADMIN_USER: pondwatch
      INFLUXDB_ADMIN_PASSWORD: ${INFLUXDB_PASSWORD:?set it in deploy/.env}
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: ${INFLUXDB_READ_PASSWORD:?set it in deploy/.env}
    volumes:
      - influxdb:/var/lib/influxdb

  grafana:
    <<: *service
    image: grafana/grafana:11.6.0
    ports: ["3000:3000"]
    depends_on: [influxdb]
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/pondwatch/farm.json
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      INFLUXDB_URL: http://influxdb:8086
      INFLUXDB_DATABASE: pondwatch
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_PASSWORD: ${INFLUXDB_READ_PASSWORD:?set it in deploy/.env}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/pondwatch:ro
      - grafana:/var/lib/grafana

volumes:
  grafana:
  influxdb:
  mosquitto-data:
  mosquitto-logins:
