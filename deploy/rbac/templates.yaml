# Lets bothy-manager read whatever a policy selects, Secrets too, and put its claim and the members'
# status on it. Narrow the rule to the kinds that you propagate, and their `/status`, if you can.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bothy:manager:templates
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bothy:manager:templates
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bothy:manager:templates
subjects:
- kind: ServiceAccount
  name: bothy-manager
  namespace: kube-system
