export const ZONE_LABEL = "topology.kubernetes.io/zone";
