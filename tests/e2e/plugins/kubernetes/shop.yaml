# Each object stands before the one that it needs.
---
apiVersion: shop.test/v1
kind: Shelf
metadata: {name: top}
spec: {width: 3}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  creationTimestamp: null
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: "web:1", ports: [{containerPort: 80}]}
      volumes:
        - {name: settings, configMap: {name: settings, defaultMode: 0440}}
status: {}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data:
      notes: |
        ---
        ${{ not.an.expression }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "shop:reader"}
    rules: [{apiGroups: [shop.test], resources: [shelves], verbs: [get]}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shelves.shop.test}
spec:
  group: shop.test
  scope: Namespaced
  names: {kind: Shelf, plural: shelves}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {width: {type: integer}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
