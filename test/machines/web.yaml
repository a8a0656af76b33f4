# The work that a candidate must not harm: three pods on each node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 6
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      # A lost pod is replaced on the same node, so every scenario begins alike.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: { app: web }
      containers:
        - name: web
          image: localhost/busybox:1
          command:
            - sh
            - -ec
            # Like a browser or an image builder it makes a sandbox of its own. Like most servers it waits for its database.
            - |
              unshare --user sh -c :
              until nslookup -type=a db.default.svc.cluster.local; do sleep 5; done
              exec httpd -f -p 8080
          readinessProbe:
            tcpSocket: { port: 8080 }
            periodSeconds: 3
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 200Mi, ephemeral-storage: 400Mi }
