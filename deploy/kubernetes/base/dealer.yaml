# The replicas keep nothing, and share one identity: the Secret that hand-over.sh makes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dealer
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: dealer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: kofn, app.kubernetes.io/component: dealer }
    spec:
      containers:
        - name: kofn
          image: kofn
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/component: dealer }
      volumes:
        - name: node
          secret: { secretName: dealer, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: dealer
spec:
  selector: { app.kubernetes.io/component: dealer }
  ports: [{ name: grpc, port: 7400, targetPort: grpc }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dealer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: dealer }
