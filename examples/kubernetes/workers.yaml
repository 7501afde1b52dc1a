# Each pod runs eight workers, which share its cache and its compiled kernels.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corpus-workers
spec:
  replicas: 4
  selector:
    matchLabels: {app: corpus, role: worker}
  template:
    metadata:
      labels: {app: corpus, role: worker}
    spec:
      containers:
        - name: workers
          image: corpus-assets
          command: [dask, worker, "tcp://corpus-scheduler:8786"]
          args: [--nworkers, "8", --nthreads, "1", --memory-limit, "0", --no-dashboard]
          envFrom:
            - secretRef: {name: corpus-store}
          env:
            - {name: CORPUS_CACHE_SIZE, value: 60GB}  # files that are being written or read come on top
          resources:
            requests: {cpu: "8", memory: 32Gi, ephemeral-storage: 100Gi}
            limits: {memory: 32Gi}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: recipe, mountPath: /recipe, readOnly: true}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: recipe
          configMap: {name: corpus-recipe}
