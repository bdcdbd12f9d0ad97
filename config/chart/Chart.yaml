apiVersion: v2
name: flotilla
description: Finds the apps in a git repository, and deploys them to Kubernetes
version: 0.1.0
appVersion: dev
