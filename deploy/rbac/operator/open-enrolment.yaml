# Lets whoever has a member's certificate register with no invitation. bothy-manager then makes its
# other rights. bothy init does not apply this. Use it only together with confinement.yaml.
#
# A token for members is then enough to receive all that policies send to every cluster, Secrets too,
# and a member that was removed can come back for as long as it has a certificate.
apiVersion: v1
kind: Namespace
metadata:
  name: karmada-cluster
  labels:
    karmada.io/system: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bothy:open-enrolment
rules:
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [get, list, watch, create]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [karmada-cluster]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bothy:open-enrolment
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bothy:open-enrolment
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:karmada:agents
---
# karmada-agent reports its tokens before it makes its Cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:open-enrolment
  namespace: karmada-cluster
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bothy:open-enrolment
  namespace: karmada-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bothy:open-enrolment
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:karmada:agents
