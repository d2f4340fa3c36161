route:
  receiver: team
  group_by: [alertname]

receivers:
  # With nothing under it, alerts show only on Alertmanager's page. Add your pager, chat or mail here.
  - name: team
