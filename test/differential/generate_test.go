//go:build differential

package differential

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	zone      = "example.com"
	prefix    = "external-dns.kubernetes.io/"
	nodeCount = 8
	// contested begins the one name in a cluster that several scenes may want.
	contested = "contested."
)

// dict is a part of a manifest.
type dict = map[string]any

// scene is a few objects that belong together, such as a route and its Gateway.
// A random cluster is a namespace with its own subdomain and some scenes.
type scene struct {
	// shape decides what the objects are like, and values their addresses, so
	// that a scene can be made again with only its targets changed.
	shape, values   *rand.Rand
	namespace, name string
	hosts           int
	objects         []dict
}

// sceneKey identifies a scene and one version of its targets.
type sceneKey struct{ cluster, index, version int }

func newScene(key sceneKey) *scene {
	id := uint64(key.cluster)<<16 | uint64(key.index)<<8
	s := &scene{
		shape: rand.New(rand.NewPCG(*seed, id)), values: rand.New(rand.NewPCG(*seed, id+1+uint64(key.version))),
		namespace: namespaceOf(key.cluster), name: fmt.Sprint("s", key.index),
	}
	one(s, s.ingress, s.ingress, s.loadBalancer, s.loadBalancer, s.otherService, s.nodePort, s.headless, s.pod, s.dnsEndpoint, s.route, s.route, s.traefik, s.istio, s.otherProxy, s.otherProxy, s.otherProxy)()
	return s
}

func namespaceOf(cluster int) string { return fmt.Sprint("c", cluster) }

func one[T any](s *scene, of ...T) T { return of[s.shape.IntN(len(of))] }

func (s *scene) chance(percent int) bool { return s.shape.IntN(100) < percent }

func some[T any](s *scene, least, most int, next func() T) []T {
	list := make([]T, least+s.shape.IntN(most-least+1))
	for i := range list {
		list[i] = next()
	}
	return list
}

// maybe sets a key to one of the values, with the given chance.
func (s *scene) maybe(percent int, in dict, key string, values ...any) dict {
	if s.chance(percent) {
		in[key] = one(s, values...)
	}
	return in
}

func (s *scene) domain() string { return s.namespace + "." + zone }

// plainHost is a name of this scene alone.
func (s *scene) plainHost() string {
	s.hosts++
	return fmt.Sprintf("%s%s-%d.%s", one(s, "", "", "", "x.y.", "a-"), s.name, s.hosts, s.domain())
}

// host may also be a wildcard, or a name that other scenes want too.
func (s *scene) host() string {
	switch {
	case s.chance(12):
		return contested + s.domain()
	case s.chance(10):
		return "*." + s.plainHost()
	}
	return s.plainHost()
}

func (s *scene) ipv4() string {
	return fmt.Sprint([]string{"192.0.2.", "198.51.100."}[s.values.IntN(2)], 1+s.values.IntN(200))
}

func (s *scene) ipv6() string {
	return fmt.Sprintf([]string{"2001:db8::%x", "64:ff9b::cb00:71%02x"}[s.values.IntN(2)], 1+s.values.IntN(200))
}

func (s *scene) remoteHost() string { return fmt.Sprintf("lb-%d.example.net", s.values.IntN(100)) }

// targets are a host name, or addresses of one or both families.
func (s *scene) targets() []string {
	switch s.values.IntN(8) {
	case 0, 1:
		return []string{s.remoteHost()}
	case 2:
		return []string{s.ipv4(), s.ipv6()}
	case 3:
		return []string{s.ipv4(), s.ipv4(), s.ipv4()}
	case 4:
		return []string{s.ipv6()}
	}
	return []string{s.ipv4()}
}

func (s *scene) list(items []string) string { return strings.Join(items, one(s, ",", ", ")) }

func (s *scene) loadBalancerStatus() dict {
	entries := []dict{}
	if s.chance(90) {
		for _, target := range s.targets() {
			if strings.HasSuffix(target, ".net") {
				entries = append(entries, dict{"hostname": target})
			} else {
				entries = append(entries, dict{"ip": target})
			}
		}
	}
	return dict{"loadBalancer": dict{"ingress": entries}}
}

// notes are the annotations that all sources share, with the chances of hostname and target.
func (s *scene) notes(hostname, target int) dict {
	notes := dict{}
	s.maybe(hostname, notes, prefix+"hostname", s.list(some(s, 1, 2, s.host))+one(s, "", "", "."))
	s.maybe(target, notes, prefix+"target", s.list(s.targets()))
	s.maybe(30, notes, prefix+"ttl", "30", "120", "1m30s", "10m")
	s.maybe(8, notes, prefix+"controller", "dns-controller", "none")
	return s.maybe(85, notes, "audience", "public", "public", "public", "private")
}

// add appends an object, with the label that a filter may ask for, and returns its metadata.
func (s *scene) add(apiVersion, kind, name string, notes, body dict) dict {
	meta := dict{"name": name, "namespace": s.namespace, "annotations": notes, "labels": s.maybe(85, dict{}, "tier", "edge")}
	body["apiVersion"], body["kind"], body["metadata"] = apiVersion, kind, meta
	s.objects = append(s.objects, body)
	return meta
}

func (s *scene) manifests() string {
	var b strings.Builder
	for _, object := range s.objects {
		_ = json.NewEncoder(&b).Encode(object) // maps of plain values always encode
	}
	return b.String()
}

func nodeName(i int) string { return fmt.Sprintf("node-%d.nodes.%s", i, zone) }

// nodes, which have no namespace, are shared by all clusters of a run.
func nodes() string {
	s := &scene{shape: rand.New(rand.NewPCG(*seed, 1)), values: rand.New(rand.NewPCG(*seed, 2)), name: "node", namespace: "nodes"}
	for i := range nodeCount {
		addresses := []dict{{"type": "InternalIP", "address": fmt.Sprint("10.0.0.", i+1)}}
		if i%4 != 0 {
			addresses = append(addresses, dict{"type": "ExternalIP", "address": s.ipv4()})
		}
		if s.chance(50) {
			addresses = append(addresses, dict{"type": "InternalIP", "address": fmt.Sprint("fd00::", i+1)})
		}
		meta := s.add("v1", "Node", nodeName(i), s.notes(0, 15), dict{"spec": dict{"unschedulable": i == 1}, "status": dict{"addresses": addresses}})
		delete(meta, "namespace")
	}
	return s.manifests()
}
