apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [scheduler.yaml, workers.yaml, driver.yaml]
images:
  - {name: corpus-assets, newName: registry.example.org/corpus-assets, newTag: "1"}  # yours
configMapGenerator:
  - name: corpus-recipe
    files: [recipe.yaml]  # and any small file that it names
