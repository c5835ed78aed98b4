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

# Required: the member's name on the control plane.
clusterName: ""

# Give a token with servers and caCertHashes, or a kubeconfig, or both.
controlPlane:
  # Such as ["https://centre.example:6443"]. They replace the server of a kubeconfig.
  servers: []
  # A bootstrap token. The chart keeps it in a Secret, out of the pod's arguments.
  token: ""
  # In place of that, a Secret of your own whose key token.yaml holds "karmada-join-token: TOKEN".
  tokenSecret: ""
  # Such as ["sha256:HEX"]: the CAs that the token may lead to.
  caCertHashes: []
  kubeconfig:
    # A Secret of your own, and its key.
    secret: ""
    key: karmada-kubeconfig
    # Empty for the current one.
    context: ""
    # Whether the agent renews its client certificate. With a token it always does.
    renew: false

# The Works and the certificate, so that repairs go on after a restart with the link down.
persistence:
  # With false, each pod has an emptyDir.
  enabled: true
  size: 1Gi
  # Empty for the default class, and "-" for none.
  storageClass: ""
  # A claim of your own, in place of the chart's.
  existingClaim: ""

# Empty for the release's namespace. It must exist.
namespace: ""
# More than one needs persistence.enabled=false, since replicas cannot share a volume.
replicas: 1
# The agent's rights in the member. It needs every right that its Works use.
clusterRole: cluster-admin
# A ConfigMap of customizations, for --interpreter-dir.
interpreterConfigMap: ""
# More flags of bothy-agent, such as ["--cluster-region=north"].
extraArgs: []

resources:
  requests:
    cpu: 20m
    memory: 32Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
