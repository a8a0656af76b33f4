# For each value of `distribution`: where the kubelet reads drop-ins, and the command on the host that restarts it.
kubeadm:
  dropIns: /etc/kubernetes/kubelet.conf.d
  reload: systemctl restart kubelet
eks:
  dropIns: /etc/kubernetes/kubelet/config.json.d
  reload: systemctl restart kubelet
k3s:
  dropIns: /var/lib/rancher/k3s/agent/etc/kubelet.conf.d
  reload: sh -c 'if systemctl -q is-enabled k3s; then systemctl restart k3s; else systemctl restart k3s-agent; fi'
rke2:
  dropIns: /var/lib/rancher/rke2/agent/etc/kubelet.conf.d
  reload: sh -c 'if systemctl -q is-enabled rke2-server; then systemctl restart rke2-server; else systemctl restart rke2-agent; fi'
