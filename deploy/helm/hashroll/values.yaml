# The image that you built and pushed. If empty, hashroll:<the chart's appVersion>.
image: ""

# Secrets in the release's namespace for pulling it, as in a pod: [{ name: registry }]
imagePullSecrets: []

# How agents run: as pods that read the API (api), as pods that read a volume (mount), or on the hosts (host).
agents: api

# Where the kubelet reads drop-ins, and what restarts it: kubeadm, eks, k3s or rke2.
distribution: kubeadm

# Agents also manage these programs' files: containerd, sysctl.
roots: []

# Kubelet fields that can hand over a node, and that agents accept all the same.
allowFields: []

# Each agent lifts the taint hashroll.io/unconfigured from its own Node.
startupTaint: false

# Merged over the agent's requests, which are 10m of CPU and 80Mi of memory.
agentResources: {}

# If empty, agents tolerate every taint. A Node with no agent counts as silent.
agentTolerations: []

# More records in the release's namespace, which every agent may read.
records: []

# Records that only the agents of labelled Nodes may read. Each has its own service account and DaemonSet.
privateGroups: []
# - name: control-plane  # On Nodes with the label node-role.kubernetes.io/control-plane
# - name: gpu            # On Nodes with node-restriction.kubernetes.io/hashroll=gpu
# - name: payments
#   namespace: payments  # It must exist. By default, the release's.
#   label: node-restriction.kubernetes.io/pool
#   value: payments      # By default, any value.

# Name no records in the roles, as --by-reference needs. Private groups then need namespaces of their own.
anyRecord: false

# False leaves the controller out.
controller: true

# Merged over the controller's requests, which are 50m of CPU and 256Mi of memory.
controllerResources: {}

controllerTolerations: []

# The address of Prometheus, for the controller's gates.
prometheus: ""

# A Secret with its bearer token, as NAME or NAME:KEY. The key is "token" by default.
prometheusTokenSecret: ""

# Or a file that the pod has anyway, such as its service account's token.
prometheusTokenFile: ""

# A Secret with the URL to send every event to, as NAME or NAME:KEY. The key is "url" by default.
webhookSecret: ""

# What those events call this cluster.
clusterName: ""

# The controller's image for test pods. By default it uses one that each node has already.
testImage: ""

# The groups of users who may roll out, and who may look.
operators: ["hashroll:operators"]
viewers: ["hashroll:viewers"]
