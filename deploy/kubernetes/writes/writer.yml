# One more replica, which also takes writes, at http://coversieve-writer:8000. It needs a secret:
#   kubectl create secret generic coversieve-writer --from-literal=key="$(openssl rand -hex 24)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coversieve-writer
spec:
  # More would only take turns at the catalog's lock.
  replicas: 1
  selector:
    matchLabels: {app: coversieve-writer}
  template:
    metadata:
      labels: {app: coversieve-writer}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coversieve
          image: coversieve:0.3.0
          args: [serve]
          env:
            - name: COVERSIEVE_API_KEYS
              valueFrom:
                secretKeyRef: {name: coversieve, key: api-key}
            - name: COVERSIEVE_WRITE_KEYS
              valueFrom:
                secretKeyRef: {name: coversieve-writer, key: key}
            - {name: COVERSIEVE_THREADS, value: "2"}
          ports:
            - {name: http, containerPort: 8000}
          # Not /readyz, which on an empty volume waits for the first write.
          readinessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: http}
            initialDelaySeconds: 120
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 12Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: catalog, mountPath: /catalog}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # User 10001 must be able to write to it, as the indexer job arranges.
        - name: catalog
          persistentVolumeClaim: {claimName: coversieve-catalog}
        - name: tmp
          emptyDir: {sizeLimit: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: coversieve-writer
spec:
  selector: {app: coversieve-writer}
  ports:
    - {name: http, port: 8000, targetPort: http}
