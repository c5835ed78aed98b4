apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: kiln
spec:
  target:
    apiVersion: example.com/v1
    kind: Kiln
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          desired.spec.temperature = observed.spec.temperature
          return desired
        end
    replicaResource:
      luaScript: |
        local kube = require("kube")
        function GetReplicas(kiln)
          return kiln.spec.burners, kube.accuratePodRequirements(kiln.spec.template)
        end
    componentResource:
      luaScript: |
        function GetComponents(kiln)
          return {{name = "burner", replicas = kiln.spec.burners}, {name = "fan", replicas = 1}}
        end
    replicaRevision:
      luaScript: |
        function ReviseReplica(kiln, replicas)
          kiln.spec.burners = replicas
          return kiln
        end
    statusReflection:
      luaScript: |
        function ReflectStatus(kiln)
          return {lit = kiln.status and kiln.status.lit}
        end
    statusAggregation:
      luaScript: |
        function AggregateStatus(kiln, items)
          if items == nil then return kiln end
          kiln.status = {lit = 0}
          for _, item in ipairs(items) do
            kiln.status.lit = kiln.status.lit + (item.status and item.status.lit or 0)
          end
          return kiln
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(kiln)
          return kiln.status ~= nil and kiln.status.lit == kiln.spec.burners
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")
        function GetDependencies(kiln)
          return kube.getPodDependencies(kiln.spec.template, kiln.metadata.namespace) or {}
        end
