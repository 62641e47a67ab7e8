# What the dealer's and the combiner's pods have in common. kustomization.yaml lays it over both.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: both
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: kofn
          args: [serve, /srv/node, --data, /srv/data, --listen, "0.0.0.0:7400", --metrics, "0.0.0.0:9400"]
          ports:
            - { name: grpc, containerPort: 7400 }
            - { name: metrics, containerPort: 9400 }
          volumeMounts:
            - { name: node, mountPath: /srv/node, readOnly: true }
            - { name: data, mountPath: /srv/data }
            - { name: tmp, mountPath: /tmp }
          # On a GPU the networks load before the port opens.
          startupProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            exec:
              command: [kofn, health, /srv/node, --data, /srv/data, --listen, "0.0.0.0:7400"]
            periodSeconds: 15
            timeoutSeconds: 15
          livenessProbe:
            exec:
              command: [kofn, health, /srv/node, --data, /srv/data, --listen, "0.0.0.0:7400"]
            periodSeconds: 60
            timeoutSeconds: 15
            failureThreshold: 5
          # Keep serving until the Service has stopped sending new connections here.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: data
          emptyDir: { medium: Memory, sizeLimit: 16Mi }
        - name: tmp
          emptyDir: { medium: Memory, sizeLimit: 64Mi }
