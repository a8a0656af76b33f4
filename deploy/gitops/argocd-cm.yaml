# A health check for the ConfigMaps that feed hashroll's records. Merge this key into Argo CD's argocd-cm.
# docs/pipelines.md says what the outcomes mean.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
data:
  resource.customizations.health.ConfigMap: |
    local labels = obj.metadata.labels or {}
    if labels["hashroll.io/feeds"] == nil then
      return { status = "Healthy" }
    end

    local parts = {}
    for key in pairs(obj.data or {}) do
      table.insert(parts, key)
    end
    table.sort(parts)
    for index, key in ipairs(parts) do
      parts[index] = "<" .. key .. ">" .. obj.data[key] .. "</" .. key .. ">"
    end

    -- An outcome counts only for the data that the controller saw.
    local annotations = obj.metadata.annotations or {}
    local outcome = annotations["status.hashroll.io/outcome"]
    local observed = annotations["status.hashroll.io/observed"]
    if outcome == nil or (observed ~= nil and observed ~= #parts .. "\n" .. table.concat(parts, "\n")) then
      return { status = "Progressing", message = "hashroll's controller has not seen these files yet." }
    end

    local statuses = { pending = "Progressing", progressing = "Progressing", paused = "Suspended", promoted = "Healthy" }
    return { status = statuses[outcome] or "Degraded", message = annotations["status.hashroll.io/message"] }
