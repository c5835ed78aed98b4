image:
  # Required, since no image is published: registry.example, or registry.example/team.
  registry: ""
  repository: bothy
  # Empty for the version of the chart.
  tag: ""
  # sha256:HEX, to pin the image.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry-login}].
imagePullSecrets: []

# Empty for the release's namespace, or for kube-system if that is "default". It must exist.
namespace: ""
# One leads, and all serve the webhooks. At most 16.
replicas: 2
# More flags of bothy-manager, such as ["--controllers=-podbinding,*"].
extraArgs: []

resources:
  requests:
    cpu: 50m
    memory: 64Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations:
- key: node-role.kubernetes.io/control-plane
  operator: Exists
  effect: NoSchedule
# Empty to prefer control-plane nodes, and a node for each replica.
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# A CRD that is there already, and is not this release's, is left alone in any case.
crds:
  # NodePool, NodeBucket, PoolService and YurtStaticSet.
  openyurt: true
  # Cluster, Work, the policies, the bindings, the interpreters' two, quotas, and Services and Ingresses across clusters.
  karmada: true

# The files of deploy/rbac, besides the manager's own.
rbac:
  bootstrap: true
  node: true
  pools: true
  # These two are left out under Karmada. The first lets the manager read and patch every kind, Secrets too.
  templates: true
  confinement: true

# Without certManager or certificateSecret, each replica signs a certificate for its webhooks itself.
certManager:
  enabled: false
  # Such as {kind: ClusterIssuer, name: company}. Empty for a self-signing Issuer that the chart makes.
  issuerRef: {}
# A Secret of your own with tls.crt, tls.key and ca.crt, for bothy-manager.NAMESPACE.svc.
certificateSecret: ""
