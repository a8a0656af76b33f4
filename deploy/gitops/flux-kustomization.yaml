# A Flux Kustomization that is Ready once its files are promoted. docs/pipelines.md says what the outcomes mean.
# The expressions apply to every ConfigMap under the path, so keep only those that feed records there.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: kubelet-config
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./kubelet
  interval: 10m
  prune: true
  wait: true
  # Flux applies no new commit while it waits for health. So it waits briefly and often, and a revert gets through.
  timeout: 1m
  retryInterval: 1m
  healthCheckExprs:
    - apiVersion: v1
      kind: ConfigMap
      # Flux tries this first. An outcome counts only for the data that the controller saw.
      inProgress: |
        !has(metadata.annotations) || !('status.hashroll.io/outcome' in metadata.annotations) ||
        ('status.hashroll.io/observed' in metadata.annotations && !(
          metadata.annotations['status.hashroll.io/observed'].startsWith(string(size(data)) + '\n') &&
          data.all(key, metadata.annotations['status.hashroll.io/observed'].contains('<' + key + '>' + data[key] + '</' + key + '>'))
        ))
      failed: metadata.annotations['status.hashroll.io/outcome'] in ['rolled-back', 'reverted', 'overridden', 'refused']
      current: metadata.annotations['status.hashroll.io/outcome'] == 'promoted'
