package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	inmemory "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	"sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/server/api"
	"sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/server/etcd"
)

// An endpoint that leads nowhere keeps a caller waiting, as a dropped packet would.
const silence = 15 * time.Second

// gateway answers on port 6443 of every address, and tells clusters apart by the address called.
// The in-memory API server sends port-forwards back here, so it also answers for etcd.
type gateway struct {
	api, etcd   http.Handler
	lock        sync.Mutex
	routes      map[string]*cluster
	connections map[net.Conn]bool
}

func newGateway(store inmemory.Manager) *gateway {
	g := &gateway{connections: map[net.Conn]bool{}}
	resolve := func(hostPort string) (string, error) {
		if c := g.cluster(hostPort); c != nil {
			return c.id, nil
		}
		return "", fmt.Errorf("%s leads to no API server", hostPort)
	}
	g.api = g.withStorageClasses(api.NewAPIServerHandler(store, klog.Background(), resolve))
	g.etcd = etcd.NewEtcdServerHandler(store, klog.Background(), resolve)
	return g
}

func (g *gateway) serve() error {
	server := http.Server{
		Addr:      ":6443",
		Handler:   g,
		TLSConfig: &tls.Config{GetConfigForClient: g.handshake},
		ConnState: g.track,
	}
	return server.ListenAndServeTLS("", "")
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		g.etcd.ServeHTTP(w, r)
	} else {
		g.api.ServeHTTP(w, r)
	}
}

// route replaces the working endpoints, and cuts the connections to those that stopped working.
func (g *gateway) route(routes map[string]*cluster) {
	g.lock.Lock()
	defer g.lock.Unlock()
	for connection := range g.connections {
		address := host(connection.LocalAddr().String())
		if old := g.routes[address]; old != nil && old != routes[address] {
			go connection.Close()
		}
	}
	g.routes = routes
}

func (g *gateway) cluster(hostPort string) *cluster {
	g.lock.Lock()
	defer g.lock.Unlock()
	return g.routes[host(hostPort)]
}

func (g *gateway) track(connection net.Conn, state http.ConnState) {
	g.lock.Lock()
	defer g.lock.Unlock()
	if state == http.StateClosed || state == http.StateHijacked {
		delete(g.connections, connection)
	} else {
		g.connections[connection] = true
	}
}

func (g *gateway) handshake(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	var c *cluster
	routed := func(context.Context) (bool, error) {
		c = g.cluster(hello.Conn.LocalAddr().String())
		return c != nil, nil
	}
	if err := wait.PollUntilContextTimeout(hello.Context(), pollInterval, silence, true, routed); err != nil {
		return nil, fmt.Errorf("%s leads to no API server", hello.Conn.LocalAddr())
	}
	if strings.HasPrefix(hello.ServerName, "etcd-") {
		return c.etcdCA.serverConfig(hello.ServerName, c.address)
	}
	return c.apiCA.serverConfig("kube-apiserver", c.address)
}

func host(hostPort string) string {
	address, _, _ := net.SplitHostPort(hostPort)
	return address
}
