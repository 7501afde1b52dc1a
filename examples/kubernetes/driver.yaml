# One build. If its pod is lost, the next one resumes from the work in the store.
apiVersion: batch/v1
kind: Job
metadata:
  name: corpus-build
  labels: {role: driver}  # so that the rest can be applied first
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {app: corpus, role: driver}
    spec:
      restartPolicy: Never
      containers:
        - name: driver
          image: corpus-assets
          command: [corpus, build, /recipe/recipe.yaml, --cluster, "tcp://corpus-scheduler:8786"]
          envFrom:
            - secretRef: {name: corpus-store}
          env:
            - {name: CORPUS_CACHE_SIZE, value: 60GB}
          resources:
            requests: {cpu: "2", memory: 32Gi, ephemeral-storage: 100Gi}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: recipe, mountPath: /recipe, readOnly: true}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: recipe
          configMap: {name: corpus-recipe}
