# For the control plane: a member's execution namespace, and the rights that `karmadactl register`
# gives its agent, but with no Lease other than its own. Replace member1 with the member's name.
# bothy-manager makes the same for each Cluster, and `bothy token create --cluster-name` beforehand.
apiVersion: v1
kind: Namespace
metadata:
  name: karmada-es-member1
  labels:
    karmada.io/system: "true"
---
apiVersion: v1
kind: Namespace
metadata:
  name: karmada-cluster
  labels:
    karmada.io/system: "true"
---
apiVersion: v1
kind: Namespace
metadata:
  name: karmada-system
  labels:
    karmada.io/system: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:member1:agent
rules:
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  resourceNames: [member1]
  verbs: [get, delete]
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [create, list, watch]
- apiGroups: [cluster.karmada.io]
  resources: [clusters/status]
  resourceNames: [member1]
  verbs: [update]
- apiGroups: [config.karmada.io]
  resources: [resourceinterpreterwebhookconfigurations, resourceinterpretercustomizations]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# To renew its certificate.
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [get, create]
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [patch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:member1:agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:karmada:member1:agent
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:agent:member1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:karmada:member1:agent-secret
  namespace: karmada-cluster
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [member1, member1-impersonator]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [member1]
  verbs: [get, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:karmada:member1:agent-secret
  namespace: karmada-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: system:karmada:member1:agent-secret
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:agent:member1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:karmada:member1:agent-work
  namespace: karmada-es-member1
rules:
- apiGroups: [work.karmada.io]
  resources: [works]
  verbs: [get, create, list, watch, update, delete]
- apiGroups: [work.karmada.io]
  resources: [works/status]
  verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:karmada:member1:agent-work
  namespace: karmada-es-member1
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: system:karmada:member1:agent-work
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:agent:member1
---
# karmada-agent elects its leader on the control plane.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:karmada:member1:agent-election
  namespace: karmada-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [karmada-agent-member1]
  verbs: [get, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:karmada:member1:agent-election
  namespace: karmada-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: system:karmada:member1:agent-election
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:agent:member1
