apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kofn
resources:
  - namespace.yaml
  - participants.yaml
  - dealer.yaml
  - combiner.yaml
  - network-policies.yaml
patches:
  - { path: replica.yaml, target: { kind: Deployment } }
# Give each image the name under which you pushed it.
images:
  - { name: kofn-participant, newName: kofn-participant, newTag: 0.1.0 }
  - { name: kofn, newName: kofn, newTag: 0.1.0 }
