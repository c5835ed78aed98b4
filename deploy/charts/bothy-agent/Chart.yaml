apiVersion: v2
name: bothy-agent
description: Bothy's agent in a member cluster, which pulls Works and applies them
version: 0.1.0
appVersion: 0.1.0
