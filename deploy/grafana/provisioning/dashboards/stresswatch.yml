# `stresswatch dashboards write deploy/grafana/dashboards` makes the files that are mounted at this path.
apiVersion: 1

providers:
  - name: Stresswatch
    folder: Stresswatch
    folderUid: stresswatch
    type: file
    options:
      path: /etc/grafana/dashboards
