clusterName: east
applied: true
status:
  lit: 2
---
clusterName: west
applied: true
status:
  lit: 3
