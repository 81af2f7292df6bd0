package main

import (
	"cmp"
	"context"
	"log"
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	etcd "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/cloud/api/v1alpha1"
	inmemory "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cluster is one workload cluster.
type cluster struct {
	id, address   string
	apiCA, etcdCA *authority
	api           inmemory.Client
	nodes         map[string]*node // by the id of their server
	joined        int
}

// sync boots new servers, and stops or removes the nodes whose servers stopped or went.
func (c *cluster) sync(ctx context.Context, cloud *cloud, machines []clusterv1.Machine) error {
	for id, n := range c.nodes {
		switch s := cloud.server(n.name); {
		case s.ID != id:
			log.Printf("%s is gone", n.name)
			if err := n.remove(ctx, c.api); err != nil {
				return err
			}
			delete(c.nodes, id)
		case s.Status != "ACTIVE" && !n.dead:
			log.Printf("%s died", n.name)
			if err := n.die(ctx, c.api); err != nil {
				return err
			}
		}
	}
	for _, machine := range machines {
		s := cloud.server(machine.Name)
		// The first machine runs `kubeadm init`. The others join through the endpoint.
		if s.Status != "ACTIVE" || c.nodes[s.ID] != nil || (c.joined > 0 && !c.reachable(ctx, cloud)) {
			continue
		}
		n := &node{
			name:         s.Name,
			serverID:     s.ID,
			version:      cmp.Or(cloud.kubeletVersion(s), machine.Spec.Version),
			controlPlane: util.IsControlPlaneMachine(&machine),
			number:       c.joined + 1,
		}
		log.Printf("%s joins with kubelet %s", n.name, n.version)
		if err := n.join(ctx, c.api); err != nil {
			return err
		}
		c.nodes[s.ID] = n
		c.joined++
	}
	return nil
}

// reachable tells whether the endpoint leads to an API server whose etcd member is in a quorum.
func (c *cluster) reachable(ctx context.Context, cloud *cloud) bool {
	members, serving := 0, []string{}
	for id, n := range c.nodes {
		var pod corev1.Pod
		if c.api.Get(ctx, client.ObjectKeyFromObject(n.pod("etcd")), &pod) != nil {
			continue
		}
		if _, removed := pod.Annotations[etcd.EtcdMemberRemoved]; !removed {
			members++
			if !n.dead {
				serving = append(serving, id)
			}
		}
	}
	serves := func(id string) bool { return slices.Contains(serving, id) }
	return 2*len(serving) > members && slices.ContainsFunc(cloud.behind(c.address), serves)
}
