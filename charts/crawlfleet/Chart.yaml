apiVersion: v2
name: crawlfleet
description: An operator for Scrapy fleets that behave as one process that cannot crash
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
keywords: [scrapy, crawler, operator]
annotations:
  artifacthub.io/license: Apache-2.0
