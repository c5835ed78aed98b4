# bothy-manager's account and all that it needs. With another --working-namespace or
# --leader-elect-resource-name, change the Role for its Lease to match.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bothy-manager
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bothy:manager
rules:
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [list, watch]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests/approval]
  verbs: [patch]
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  resourceNames: [kubernetes.io/kube-apiserver-client, kubernetes.io/kubelet-serving]
  verbs: [approve]
# Whether the CRDs are there, and which version they store.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - clusteroverridepolicies.policy.karmada.io
  - clusterpropagationpolicies.policy.karmada.io
  - clusterresourcebindings.work.karmada.io
  - clusters.cluster.karmada.io
  - clustertaintpolicies.policy.karmada.io
  - federatedresourcequotas.policy.karmada.io
  - multiclusteringresses.networking.karmada.io
  - nodebuckets.apps.openyurt.io
  - nodepools.apps.openyurt.io
  - overridepolicies.policy.karmada.io
  - poolservices.network.openyurt.io
  - propagationpolicies.policy.karmada.io
  - resourcebindings.work.karmada.io
  - resourceinterpretercustomizations.config.karmada.io
  - resourceinterpreterwebhookconfigurations.config.karmada.io
  - serviceimports.multicluster.x-k8s.io
  - works.work.karmada.io
  - yurtappdaemons.apps.openyurt.io
  - yurtappsets.apps.openyurt.io
  - yurtstaticsets.apps.openyurt.io
  verbs: [list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [apps.openyurt.io]
  resources: [nodepools]
  verbs: [list, watch, create, patch]
- apiGroups: [apps.openyurt.io]
  resources: [nodepools/status]
  verbs: [patch]
- apiGroups: [apps.openyurt.io]
  resources: [nodebuckets]
  verbs: [list, watch, create, patch, delete]
# Whether nodes may read what their pool is to share.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# A workload for each pool.
- apiGroups: [apps.openyurt.io]
  resources: [yurtappsets, yurtappdaemons]
  verbs: [get, list, watch]
- apiGroups: [apps.openyurt.io]
  resources: [yurtappsets/status, yurtappdaemons/status]
  verbs: [patch]
- apiGroups: [apps.openyurt.io]
  resources: [yurtappsets/finalizers, yurtappdaemons/finalizers]
  verbs: [update]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get, list, watch, create, patch, delete]
# YurtStaticSets, with their ConfigMaps and their history. PodTemplates are only created as dry runs,
# to check a template. Mirror pods are read, and yurt-manager's finished upgrade workers deleted.
- apiGroups: [apps.openyurt.io]
  resources: [yurtstaticsets]
  verbs: [get, list, watch]
- apiGroups: [apps.openyurt.io]
  resources: [yurtstaticsets/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list, watch, create, delete]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [create]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, delete]
# Whether the API server refuses to delete a pool that has members.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [bothy-nodepool-deletion]
  verbs: [list, watch]
# Reports on Services, and refreshes for YurtHub.
- apiGroups: [""]
  resources: [services, endpoints]
  verbs: [list, watch, patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# Load balancers for each pool. The finalizers let a PoolService block its owners' deletion.
- apiGroups: [network.openyurt.io]
  resources: [poolservices]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [services/finalizers]
  verbs: [update]
- apiGroups: [apps.openyurt.io]
  resources: [nodepools/finalizers]
  verbs: [update]
# The tolerations and readiness of autonomous nodes' pods.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
# The heartbeats of nodes for which a neighbour vouches.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
# Its own webhooks. Without them (--disable-independent-webhooks=*), leave this out.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [bothy-manager]
  verbs: [get, create, patch, delete]
# DaemonSets' upgrades. A rollback makes a pod, which blocks its owner's deletion as the others do.
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets/finalizers]
  verbs: [update]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list]
- apiGroups: [""]
  resources: [pods]
  verbs: [create, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch, create, delete]
- apiGroups: [networking.k8s.io]
  resources: [ipaddresses]
  verbs: [get]
# Whether Karmada is the control plane.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1alpha1.cluster.karmada.io]
  verbs: [list, watch]
# Members: their Clusters, heartbeats and namespaces. The manager finalizes such a namespace where no
# kube-controller-manager does.
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [get, list, watch, patch]
- apiGroups: [cluster.karmada.io]
  resources: [clusters/status]
  verbs: [patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, delete]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [namespaces/finalize]
  verbs: [update]
# Their rights, those of member.yaml, which the manager does not hold itself.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, roles]
  verbs: [list, watch, create, update, delete, bind, escalate]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings, rolebindings]
  verbs: [list, watch, create, update, delete]
# The tokens that a removed member had reported. Without this rule they stay, and the log says so.
- apiGroups: [""]
  resources: [secrets]
  verbs: [delete]
# Derived Services, imported EndpointSlices, and the Ingresses of MultiClusterIngresses.
- apiGroups: [multicluster.x-k8s.io]
  resources: [serviceimports]
  verbs: [get, list, watch]
- apiGroups: [networking.karmada.io]
  resources: [multiclusteringresses]
  verbs: [get, list, watch]
- apiGroups: [networking.karmada.io]
  resources: [multiclusteringresses/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [services]
  verbs: [create, delete]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, create, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list, watch, create, update, delete]
# Propagation. The rights to what is propagated are in templates.yaml.
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, clusterpropagationpolicies]
  verbs: [get, list, watch, patch]
- apiGroups: [policy.karmada.io]
  resources: [overridepolicies, clusteroverridepolicies]
  verbs: [get, list, watch]
- apiGroups: [config.karmada.io]
  resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [services]
  verbs: [get]
- apiGroups: [work.karmada.io]
  resources: [works, resourcebindings, clusterresourcebindings]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [work.karmada.io]
  resources: [works/status, resourcebindings/status, clusterresourcebindings/status]
  verbs: [patch]
- apiGroups: [policy.karmada.io]
  resources: [clustertaintpolicies]
  verbs: [get, list, watch]
- apiGroups: [policy.karmada.io]
  resources: [federatedresourcequotas]
  verbs: [get, list, watch, patch]
- apiGroups: [policy.karmada.io]
  resources: [federatedresourcequotas/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bothy:manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bothy:manager
subjects:
- kind: ServiceAccount
  name: bothy-manager
  namespace: kube-system
---
# The leader's Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:manager
  namespace: kube-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [bothy-manager]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bothy:manager
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bothy:manager
subjects:
- kind: ServiceAccount
  name: bothy-manager
  namespace: kube-system
---
# The API server's cluster IPs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:manager
  namespace: default
rules:
- apiGroups: [""]
  resources: [services]
  resourceNames: [kubernetes]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bothy:manager
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bothy:manager
subjects:
- kind: ServiceAccount
  name: bothy-manager
  namespace: kube-system
---
# The address that newcomers are given.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:manager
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
  name: bothy:manager
  namespace: kube-public
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bothy:manager
subjects:
- kind: ServiceAccount
  name: bothy-manager
  namespace: kube-system
---
# Whether a node is still heard from after an upgrade.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bothy:manager
  namespace: kube-node-lease
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bothy:manager
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bothy:manager
subjects:
- kind: ServiceAccount
  name: bothy-manager
  namespace: kube-system
