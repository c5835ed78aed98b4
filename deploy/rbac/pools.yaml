# Admission policies for node pools. The API server enforces them, so they hold with no manager
# running, and with OpenYurt's NodePool CRD. They need Kubernetes 1.30.
# The defaults in matchConstraints are spelt out, or each kubectl apply would report a change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bothy-nodepool-deletion
spec:
  # It is checked against each node, since a pool's status is stale while no manager runs.
  paramKind:
    apiVersion: v1
    kind: Node
  matchConstraints:
    # Every version is named, so none has to be converted.
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [apps.openyurt.io]
      apiVersions: ["*"]
      resources: [nodepools]
      operations: [DELETE]
      scope: "*"
  variables:
  - name: pool
    expression: oldObject.metadata.name
  - name: member
    expression: params.metadata.?labels[?'apps.openyurt.io/nodepool'].orValue('') == variables.pool
  - name: joining
    expression: >-
      params.metadata.?labels[?'apps.openyurt.io/desired-nodepool'].orValue('') == variables.pool &&
      params.metadata.?annotations[?'bothy.dev/nodepool-agreed'].orValue('') != variables.pool
  validations:
  - expression: "!variables.member && !variables.joining"
    reason: Forbidden
    messageExpression: >-
      'the pool still has nodes, such as ' + params.metadata.name +
      '. Move them to another pool, or take them out: kubectl label nodes -l apps.openyurt.io/' +
      (variables.member ? 'nodepool=' : 'desired-nodepool=') + variables.pool +
      ' apps.openyurt.io/nodepool- apps.openyurt.io/desired-nodepool-'
---
# Unless this and its policy are in force, the manager holds pools that have members with a finalizer.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bothy-nodepool-deletion
spec:
  policyName: bothy-nodepool-deletion
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
---
# The manager removes and restores what these annotations list. A node that could write them could
# have it change taints and labels that the node itself may not.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bothy-nodepool-records
spec:
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [nodes, nodes/status]
      operations: [CREATE, UPDATE]
      scope: "*"
  matchConditions:
  - name: by-a-node
    expression: "'system:nodes' in request.userInfo.?groups.orValue([])"
  validations:
  - expression: >-
      ['nodepool.openyurt.io/previous-attributes', 'bothy.dev/nodepool-undo'].all(key,
      object.metadata.?annotations[?key].orValue('') ==
      (oldObject == null ? '' : oldObject.metadata.?annotations[?key].orValue('')))
    reason: Forbidden
    message: a node may not change the record of what its pool has put on it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bothy-nodepool-records
spec:
  policyName: bothy-nodepool-records
  validationActions: [Deny]
