# For people and pipelines that run `bothy token` and are no administrators. bothy init does not
# apply this. Bind one of the Roles in kube-system:
#
#   kubectl -n kube-system create rolebinding NAME --role=bothy:token-creator --user=USER
#
# RBAC cannot tell one type of Secret from another, and a token for nodes may claim any node's name.
# So even the first is for those whom you trust with the Secrets of every pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:token-creator
  namespace: kube-system
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [bothy-init]
  verbs: [get]
---
# Also `token list` and `token delete`. It can read every Secret in kube-system, and with create that
# means any ServiceAccount's token there: guard it as an administrator's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:token-keeper
  namespace: kube-system
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, list, delete]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [bothy-init]
  verbs: [get]
---
# The printed commands have the CA's hash from cluster-info, which holds no secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:token-cluster-info
  namespace: kube-public
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-info]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bothy:token-cluster-info
  namespace: kube-public
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bothy:token-cluster-info
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:authenticated
