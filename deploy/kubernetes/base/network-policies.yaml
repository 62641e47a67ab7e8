# Every call needs a certificate in any case. These keep strangers off the participants' ports,
# and keep a node from sending a secret anywhere but to other nodes and its caller.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nodes
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: kofn }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 7400 }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: kofn }
    - ports: [{ port: 9400 }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
  egress:
    - ports: [{ port: 7400 }]
      to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: kofn }
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
      to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: users
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [dealer, combiner] }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 7400 }]
