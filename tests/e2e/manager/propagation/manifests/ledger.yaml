apiVersion: members.example/v1
kind: Ledger
metadata: {name: takings}
spec: {size: 1}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: ledgers}
spec:
  resourceSelectors: [{apiVersion: members.example/v1, kind: Ledger}]
  placement: {clusterAffinity: {clusterNames: [member1]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: ledgers}
spec:
  resourceSelectors: [{apiVersion: members.example/v1, kind: Ledger}]
  overrideRules:
  - overriders:
      plaintext:
      - {path: /spec/size, operator: replace, value: 7}
      # It replaces all the annotations that there are.
      - {path: /metadata/annotations, operator: add, value: {audited: "yes"}}
