package main

import (
	"context"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	etcd "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/cloud/api/v1alpha1"
	inmemory "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

var staticPods = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// node is what kubeadm, the kubelet and the cloud controller would publish about one server.
type node struct {
	name, serverID, version string
	number                  int
	controlPlane, dead      bool
}

func (n *node) join(ctx context.Context, api inmemory.Client) error {
	objects := n.objects()
	if n.number == 1 {
		objects = append(objects, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
			Data:       map[string]string{"ClusterConfiguration": ""},
		})
	}
	for _, object := range objects {
		if err := api.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

func (n *node) die(ctx context.Context, api inmemory.Client) error {
	for _, object := range n.objects() {
		if err := api.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return client.IgnoreNotFound(err)
		}
		switch object := object.(type) {
		case *corev1.Pod:
			object.Status.Conditions[0].Status = corev1.ConditionFalse
		case *corev1.Node:
			object.Status.Conditions = nodeConditions(corev1.ConditionUnknown, corev1.ConditionUnknown)
			unreachable := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
			object.Spec.Taints = append(object.Spec.Taints, unreachable)
		}
		if err := api.Update(ctx, object); err != nil {
			return err
		}
	}
	n.dead = true
	return nil
}

func (n *node) remove(ctx context.Context, api inmemory.Client) error {
	for _, object := range n.objects() {
		if err := api.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// objects lists the Node last, so that whoever sees it also sees its pods.
func (n *node) objects() (objects []client.Object) {
	labels := map[string]string{corev1.LabelHostname: n.name}
	if n.controlPlane {
		labels[controlPlaneRole] = ""
		for _, component := range staticPods {
			objects = append(objects, n.pod(component))
		}
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: "openstack:///" + n.serverID},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: n.version},
			Conditions: nodeConditions(corev1.ConditionTrue, corev1.ConditionFalse),
		},
	}
	if n.controlPlane {
		object.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	}
	return append(objects, object)
}

func (n *node) pod(component string) *corev1.Pod {
	annotations := map[string]string{corev1.MirrorPodAnnotationKey: n.name}
	if component == "etcd" {
		// The in-memory etcd keeps its membership here. The latest "leader from" leads, so the
		// oldest member does until leadership is moved, and there is always a leader.
		annotations[etcd.EtcdClusterIDAnnotationName] = "1"
		annotations[etcd.EtcdMemberIDAnnotationName] = strconv.Itoa(n.number)
		annotations[etcd.EtcdLeaderFromAnnotationName] = time.Unix(-int64(n.number), 0).Format(time.RFC3339)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   metav1.NamespaceSystem,
			Name:        component + "-" + n.name,
			Labels:      map[string]string{"component": component, "tier": "control-plane"},
			Annotations: annotations,
		},
		Spec: corev1.PodSpec{NodeName: n.name},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}

func nodeConditions(ready, pressure corev1.ConditionStatus) []corev1.NodeCondition {
	now := metav1.Now()
	return []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.NodeMemoryPressure, Status: pressure, LastTransitionTime: now},
		{Type: corev1.NodeDiskPressure, Status: pressure, LastTransitionTime: now},
		{Type: corev1.NodePIDPressure, Status: pressure, LastTransitionTime: now},
	}
}
