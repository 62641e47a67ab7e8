# The combiner on NVIDIA GPUs. The cluster needs NVIDIA's device plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - { name: kofn-cuda, newName: kofn-cuda, newTag: 0.1.0 }
patches:
  - target: { kind: Deployment, name: combiner }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/image, value: kofn-cuda }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda }
      - { op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1 }
      - { op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 8Gi }
      - op: add
        path: /spec/template/spec/tolerations
        value: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
      # An extra pod during an update would wait for ever for a GPU of its own.
      - op: add
        path: /spec/strategy
        value: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } }
