apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# These two spare the emulated CPU.
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
resolvConf: ""
clusterDNS: [10.96.0.10]
clusterDomain: cluster.local
# The default, five minutes, would keep a node tainted long after its scenario.
evictionPressureTransitionPeriod: 10s
# There is no registry to pull an image from again.
imageMinimumGCAge: 24h
