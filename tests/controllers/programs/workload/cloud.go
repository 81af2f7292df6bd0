package main

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

type server struct {
	ID, Name, Status string
	Image            string `json:"booted_image"`
}

// cloud is the part of the fake cloud's inventory that decides what runs and what can be reached.
type cloud struct {
	Servers []server
	Images  []struct {
		ID, Name    string
		KubeVersion string `json:"kube_version"`
	}
	Ports []struct {
		ID       string
		DeviceID string `json:"device_id"`
		FixedIPs []struct {
			Address string `json:"ip_address"`
		} `json:"fixed_ips"`
	}
	FloatingIPs []struct {
		Address string `json:"floating_ip_address"`
		Target  string `json:"fixed_ip_address"`
	}
	Members []struct {
		Address      string
		LoadBalancer string `json:"loadbalancer_id"`
	}
}

// Only these are asked for: the servers' user data alone would be megabytes at each poll.
var wanted = url.Values{
	"kind": {"servers", "images", "ports", "floatingips", "members"},
	"field": {
		"id", "name", "status", "booted_image", "kube_version", "device_id", "fixed_ips",
		"floating_ip_address", "fixed_ip_address", "address", "loadbalancer_id",
	},
}

func readCloud(root string) (*cloud, error) {
	response, err := http.Get(root + "/control/inventory?" + wanted.Encode())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var c cloud
	return &c, json.NewDecoder(response.Body).Decode(&c)
}

func (c *cloud) server(name string) server {
	for _, s := range c.Servers {
		if s.Name == name {
			return s
		}
	}
	return server{}
}

// kubeletVersion is what the image has installed, whatever the Machine asks for. It is empty if
// neither the image's property nor its name tells.
func (c *cloud) kubeletVersion(s server) string {
	for _, image := range c.Images {
		if version := versionPattern.FindString(image.KubeVersion + " " + image.Name); image.ID == s.Image && version != "" {
			return "v" + version
		}
	}
	return ""
}

// behind follows an address through floating IPs and load balancers to the ids of servers.
func (c *cloud) behind(address string) (servers []string) {
	for _, ip := range c.FloatingIPs {
		if ip.Address == address {
			return c.behind(ip.Target)
		}
	}
	for _, port := range c.Ports {
		if len(port.FixedIPs) == 0 || port.FixedIPs[0].Address != address {
			continue
		}
		balancer, isBalancer := strings.CutPrefix(port.DeviceID, "lb-")
		if !isBalancer {
			servers = append(servers, port.DeviceID)
			continue
		}
		for _, member := range c.Members {
			if member.LoadBalancer == balancer {
				servers = append(servers, c.behind(member.Address)...)
			}
		}
	}
	return servers
}
