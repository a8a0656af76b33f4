apiVersion: v2
name: hashroll
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
description: Staged config rollouts for Kubernetes node fleets.
