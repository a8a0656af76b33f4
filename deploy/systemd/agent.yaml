# /etc/hashroll/agent.yaml. The keys are the flags of `rollout agent`.
preset: kubelet
kubeconfig: /etc/hashroll/kubeconfig
# node: worker-1    # if the Node's name is not the host's
# liftTaint: true   # if kubelets register with hashroll.io/unconfigured
