apiVersion: v2
name: bothy-manager
description: Bothy's central controllers, with their CRDs and RBAC
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
