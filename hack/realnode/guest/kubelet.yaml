apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
nodeLeaseDurationSeconds: 10 # By the guest's slow clock.
makeIPTablesUtilChains: false
# Only pods that must come here do.
registerWithTaints: [{key: emulated, effect: PreferNoSchedule}]
# The local cluster's API server shows a kubelet no certificate. Only that cluster's network leads here.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
