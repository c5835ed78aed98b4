# For the member: the agent's own account. A Work may hold any object, roles included, so the
# agent needs every right that its Works use. That covers the Secret with its certificate.
apiVersion: v1
kind: Namespace
metadata:
  name: bothy-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bothy-agent
  namespace: bothy-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bothy:member
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: bothy-agent
  namespace: bothy-system
