# The dashboards name these data sources by uid.
apiVersion: 1

datasources:
  - name: Stresswatch ClickHouse
    uid: stresswatch-clickhouse
    type: grafana-clickhouse-datasource
    isDefault: true
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: analyst
      defaultDatabase: stresswatch
    secureJsonData:
      password: $CLICKHOUSE_ANALYST_PASSWORD

  - name: Stresswatch Prometheus
    uid: stresswatch-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
