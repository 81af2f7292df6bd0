// Command workload plays the Kubernetes clusters that would run on the fake cloud's servers, with
// Cluster API's in-memory API server and etcd. It never writes to the management cluster.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	inmemory "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pollInterval = 500 * time.Millisecond

type world struct {
	cloudURL   string
	management client.Reader
	store      inmemory.Manager
	gateway    *gateway
	clusters   map[types.UID]*cluster
}

func main() {
	cloudURL := flag.String("cloud", "", "root URL of the fake cloud")
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	ctx := ctrl.SetupSignalHandler()

	runtime.Must(clusterv1.AddToScheme(scheme.Scheme))
	management, err := cache.New(ctrl.GetConfigOrDie(), cache.Options{})
	runtime.Must(err)
	go func() { runtime.Must(management.Start(ctx)) }()
	management.WaitForCacheSync(ctx)

	store := inmemory.NewManager(scheme.Scheme)
	runtime.Must(store.Start(ctx))
	w := world{*cloudURL, management, store, newGateway(store), map[types.UID]*cluster{}}
	go func() { log.Fatal(w.gateway.serve()) }()

	for ctx.Err() == nil {
		if err := w.sync(ctx); err != nil {
			log.Print(err)
		}
		time.Sleep(pollInterval)
	}
}

// sync brings every workload cluster in line with the cloud, and routes the endpoints that work.
func (w *world) sync(ctx context.Context) error {
	cloud, err := readCloud(w.cloudURL)
	if err != nil {
		return err
	}
	var objects clusterv1.ClusterList
	if err := w.management.List(ctx, &objects); err != nil {
		return err
	}
	remaining, routes := map[types.UID]*cluster{}, map[string]*cluster{}
	for _, object := range objects.Items {
		c := w.clusters[object.UID]
		if c == nil {
			if c = w.newCluster(ctx, &object); c == nil {
				continue
			}
		}
		remaining[object.UID] = c
		var machines clusterv1.MachineList
		ofCluster := client.MatchingLabels{clusterv1.ClusterNameLabel: object.Name}
		if err := w.management.List(ctx, &machines, client.InNamespace(object.Namespace), ofCluster); err != nil {
			return err
		}
		if err := c.sync(ctx, cloud, machines.Items); err != nil {
			log.Printf("%s: %v", object.Name, err)
		}
		if c.reachable(ctx, cloud) {
			routes[c.address] = c
		}
	}
	w.gateway.route(routes)
	for uid, c := range w.clusters {
		if remaining[uid] == nil {
			w.store.DeleteResourceGroup(c.id)
		}
	}
	w.clusters = remaining
	return nil
}

// newCluster returns nil until the Cluster has an endpoint and its certificate authorities.
func (w *world) newCluster(ctx context.Context, object *clusterv1.Cluster) *cluster {
	c := &cluster{
		id:      string(object.UID),
		address: object.Spec.ControlPlaneEndpoint.Host,
		nodes:   map[string]*node{},
	}
	if c.address == "" {
		return nil
	}
	for suffix, into := range map[string]**authority{"-ca": &c.apiCA, "-etcd": &c.etcdCA} {
		var secret corev1.Secret
		key := client.ObjectKey{Namespace: object.Namespace, Name: object.Name + suffix}
		err := w.management.Get(ctx, key, &secret)
		if err == nil {
			*into, err = newAuthority(&secret)
		}
		if err != nil {
			if client.IgnoreNotFound(err) != nil {
				log.Printf("%s: %v", key, err)
			}
			return nil
		}
	}
	w.store.AddResourceGroup(c.id)
	c.api = w.store.GetResourceGroup(c.id).GetClient()
	return c
}
