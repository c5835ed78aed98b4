# Confines each member to its own names. RBAC cannot limit a create by name, so without these policies
# a member could make another's Cluster, Lease or Secret before that one does. They need Kubernetes 1.30.
# The defaults in matchConstraints are spelt out, or each kubectl apply would report a change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bothy-member-names
spec:
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [cluster.karmada.io]
      apiVersions: ["*"]
      resources: [clusters]
      operations: [CREATE]
      scope: "*"
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      resources: [leases]
      operations: [CREATE, UPDATE]
      scope: "*"
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [secrets]
      operations: [CREATE]
      scope: "*"
  matchConditions:
  - name: by-a-member
    expression: request.userInfo.?username.orValue('').startsWith('system:karmada:agent:')
  variables:
  - name: member
    expression: request.userInfo.username.substring(size('system:karmada:agent:'))
  - name: own
    expression: >-
      request.resource.resource == 'secrets' ? [variables.member, variables.member + '-impersonator'] :
      request.resource.resource == 'leases' && request.namespace != 'karmada-cluster' ?
      ['karmada-agent-' + variables.member] : [variables.member]
  validations:
  - expression: object.metadata.name in variables.own
    reason: Forbidden
    messageExpression: "'the member ' + variables.member + ' may only use the name ' + variables.own.join(' or ')"
  # Labels decide which policies deliver to it.
  - expression: >-
      request.resource.resource != 'clusters' || object.spec.syncMode == 'Pull' &&
      !has(object.metadata.labels) && !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)
    reason: Forbidden
    message: a member registers in Pull mode, and leaves labels, finalizers and owners to an administrator
  # Its rights would include the Secret of the member without that ending.
  - expression: request.resource.resource != 'clusters' || !variables.member.endsWith('-impersonator')
    reason: Forbidden
    message: a member's name may not end in -impersonator
  # Kubernetes would put a ServiceAccount's token in a Secret of that type.
  - expression: request.resource.resource != 'secrets' || object.type == 'Opaque'
    reason: Forbidden
    message: a member's Secrets are of the type Opaque
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bothy-member-names
spec:
  policyName: bothy-member-names
  validationActions: [Deny]
---
# A member writes Works to export EndpointSlices. It must not pass one off as the manager's, which takes
# these marks to say where a template has been delivered.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bothy-member-works
spec:
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [work.karmada.io]
      apiVersions: ["*"]
      resources: [works]
      operations: [CREATE, UPDATE]
      scope: "*"
  matchConditions:
  - name: by-a-member
    expression: request.userInfo.?username.orValue('').startsWith('system:karmada:agent:')
  validations:
  - expression: >-
      ['resourcebinding.karmada.io/name', 'resourcebinding.karmada.io/namespace',
      'clusterresourcebinding.karmada.io/name'].all(key,
      object.metadata.?annotations[?key].orValue('') ==
      (oldObject == null ? '' : oldObject.metadata.?annotations[?key].orValue(''))) &&
      object.metadata.?ownerReferences.orValue([]) ==
      (oldObject == null ? [] : oldObject.metadata.?ownerReferences.orValue([]))
    reason: Forbidden
    message: a member may not say which binding or owner a Work has
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bothy-member-works
spec:
  policyName: bothy-member-works
  validationActions: [Deny]
