# Dask's scheduler. It runs whatever code it is sent, so the policy lets only this build's pods reach it and the workers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corpus-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: corpus, role: scheduler}
  template:
    metadata:
      labels: {app: corpus, role: scheduler}
    spec:
      containers:
        - name: scheduler
          image: corpus-assets
          command: [dask, scheduler, --port, "8786", --no-dashboard]
          ports:
            - containerPort: 8786
          readinessProbe:
            tcpSocket: {port: 8786}
          resources:
            requests: {cpu: "1", memory: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: corpus-scheduler
spec:
  selector: {app: corpus, role: scheduler}
  ports:
    - port: 8786
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: corpus
spec:
  podSelector:
    matchLabels: {app: corpus}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: corpus}
