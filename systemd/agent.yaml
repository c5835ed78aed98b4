# The settings of bothy-agent. Each key is one of its flags: see `bothy-agent --help`.
# `bothy join` adds those that a node needs. After an edit: systemctl restart bothy-agent

## The node role
#node-name: edge-1
#server-addr: [https://api.example.com:6443]

## Its credentials: kubelet's own,
#node-kubeconfig: /etc/kubernetes/kubelet.conf
## or a certificate that the agent gets with a token, from `bothy renew certificate --token`.
#bootstrap-mode: token

#cache-size-limit: 128Mi
## Where the other hubs of the node's pool reach this one. With 0 it works without them.
#multiplexer-port: 10269
#cri-socket: /run/containerd/containerd.sock
## The unit lets the agent write only here and in /var/lib/bothy. Others need a ReadWritePaths=.
#manifest-dir: /etc/kubernetes/manifests

## The member role
#cluster-name: site-1
#karmada-kubeconfig: /etc/bothy/karmada.conf
#kubeconfig: /etc/bothy/member.conf

## Either role
## The key that seals the stores, from LoadCredentialEncrypted=cache.key:FILE in the unit.
#cache-key-file: /run/credentials/bothy-agent.service/cache.key
#logging-format: text
#v: 0
