package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// preview does a dry run of the new install, and compares its names with those of a dry run of each external-dns.
func (r *Result) preview(ctx context.Context) error {
	cfg, err := r.operatorConfig()
	if err != nil {
		r.block("signpost would not start with these values: %v", err)
		return nil
	}
	var reachable []*provider
	for _, p := range r.providers {
		// A sidecar answers only in its pod, and this machine's cloud identity is not the pod's.
		if p.Spec.Webhook != nil || p.usesPodIdentity() {
			r.block("The names at %s cannot be checked from outside its pod. Install with --dry-run in extraArgs first, and read signpost's log.", p.Name)
			continue
		}
		reachable, cfg.Providers.Given = append(reachable, p), append(cfg.Providers.Given, p.Config)
	}
	var plan view.Plan
	var status view.Status
	if err := operator.Preview(ctx, cfg, func(o *operator.Operator) { plan, status = o.Plan(ctx), o.View().Status(view.Query{}) }); err != nil {
		r.block("What would change could not be worked out: %v", err)
		return ctx.Err()
	}
	for _, cause := range plan.Errors {
		r.block("Not all could be checked: %s", cause)
	}
	for _, p := range reachable {
		r.compareNames(ctx, p, status, plan)
	}
	r.findSharedZones(status)
	r.describeChanges(plan)
	for _, c := range plan.Certificates {
		r.certificates = append(r.certificates, fmt.Sprintf("%s/%s: %s", c.Namespace, c.Name, c.Outcome()))
	}
	if n := plan.CountCertificates(summary.Blocked); n > 0 {
		r.block("signpost could not issue or renew %s; see Certificates above.", view.Count(n, "Certificate"))
	}
	return ctx.Err()
}

// operatorConfig is the configuration that the chart would make of the values, without the providers.
func (r *Result) operatorConfig() (cfg operator.Config, _ error) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	cfg.AddFlags(flags)
	args := append([]string{"--owner=" + r.Owner}, r.values.ExtraArgs...)
	if c := r.values.Certificates; c.Enabled {
		args = append(args, "--enable=certificates", "--certificate-requests="+cmp.Or(c.Requests, "external"))
	}
	err := flags.Parse(args)
	r.useOwnConnection(&cfg)
	cfg.Providers.Given = []*descriptor.Config{}
	return cfg, err
}

// useOwnConnection replaces a Deployment's flags for the connection and the process with this command's.
// It turns the address sources off, since this machine may have another public address than the cluster.
func (r *Result) useOwnConnection(cfg *operator.Config) {
	watched := cfg.Kube.Namespace
	cfg.Kube = r.Kube
	cfg.Kube.Namespace, cfg.Address.Sources = watched, []string{"none"}
}

// claimsAt has the worst claim for each name that goes to a provider.
func claimsAt(status view.Status, provider string) map[record.Name]view.Claim {
	claims := map[record.Name]view.Claim{}
	for _, name := range status.Names {
		for _, c := range name.Claims {
			if c.Provider == provider && (claims[name.Name].State == "" || c.State == view.Failed) {
				claims[name.Name] = c
			}
		}
	}
	return claims
}

// compareNames finds the names that one of signpost and external-dns would keep at a provider, and the other not.
func (r *Result) compareNames(ctx context.Context, p *provider, status view.Status, plan view.Plan) {
	before, after := map[record.Name]view.Claim{}, claimsAt(status, p.Name)
	allKnown := true
	for _, from := range p.from {
		if from.settings == nil {
			allKnown = false
			continue
		}
		cfg, err := from.settings.PreviewConfig()
		r.useOwnConnection(&cfg)
		if err == nil {
			err = operator.Preview(ctx, cfg, func(o *operator.Operator) {
				maps.Copy(before, claimsAt(o.View().Status(view.Query{}), descriptor.DefaultName))
			})
		}
		if err != nil {
			r.block("What %s publishes could not be worked out: %v", from.tool, err)
			return
		}
	}
	created := map[record.Name]bool{}
	for _, c := range plan.Changes {
		created[c.Name] = created[c.Name] || c.Provider == p.Name && c.Action == "create" && !c.Mark
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		now, was := after[name], before[name]
		appears := created[name] || allKnown && was.State == "" && waitsForPublicAddress(now)
		switch {
		case appears && len(was.Targets) == 0 && (allKnown || len(before) > 0):
			r.block("%s would appear at %s for the %s, and external-dns does not publish it there. If it must stay private, narrow that provider's select or zones.", name, p.Name, now.Object)
		case now.State == view.Failed && was.State == view.Published:
			r.block("%s would no longer be kept current at %s: %s", name, p.Name, now.Message)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if was := before[name]; was.State == view.Published && after[name].State == "" {
			r.block("%s would keep its record at %s, but no longer follow the %s. Widen that provider's select, or give the object the annotation signpost.dev/provider.", name, p.Name, was.Object)
		}
	}
}

func waitsForPublicAddress(c view.Claim) bool {
	return c.State == view.Waiting && strings.HasPrefix(c.Origin, "the public address")
}

// findSharedZones blocks the move if two providers write one zone, and adds a note if their zones only have the same name.
func (r *Result) findSharedZones(status view.Status) {
	type zoneAtServer struct {
		zone    view.Zone
		backend string
		// view tells apart the views of one server, which go by the key.
		view string
	}
	places, names := map[zoneAtServer]string{}, map[record.Name]string{}
	for _, listed := range status.Providers {
		i := slices.IndexFunc(r.providers, func(p *provider) bool { return p.Name == listed.Name })
		if i < 0 {
			continue
		}
		spec := r.providers[i].Spec
		for _, z := range listed.Zones {
			at := zoneAtServer{zone: view.Zone{Name: z.Name, Private: z.Private, Server: z.Server}, backend: spec.Types()[0]}
			if server := spec.RFC2136; server != nil && server.TSIG != nil {
				at.view = server.TSIG.KeyName
			}
			if other := places[at]; other != "" && other != listed.Name {
				r.block("The providers %s and %s both write the zone %s. Join them into one, with the select and adoptFrom of both.", other, listed.Name, z.Name)
			} else if other := names[z.Name]; other != "" && other != listed.Name && !z.Private {
				r.note("%s and %s both have the zone %s. Set private: true on the one that the internet does not see, so that it gets no ACME challenges.", other, listed.Name, z.Name)
			}
			places[at], names[z.Name] = listed.Name, listed.Name
		}
	}
}

func (r *Result) describeChanges(plan view.Plan) {
	var ttls int
	for _, c := range plan.Changes {
		verb := map[string]string{"create": "appears", "update": "changes", "delete": "goes"}[c.Action]
		switch {
		case c.Mark:
		case c.Action == "update" && slices.Equal(c.Old.Values, c.New.Values) && c.Old.Proxied == c.New.Proxied && c.Old.Alias == c.New.Alias:
			if c.Old.TTL != c.New.TTL {
				ttls++
			}
		default:
			r.names = append(r.names, fmt.Sprintf("%s %s %s at %s: %s", c.Name, c.Type, verb, c.Provider, c.Data()))
		}
	}
	for _, name := range plan.Blocked {
		if slices.ContainsFunc(name.Claims, waitsForPublicAddress) {
			r.names = append(r.names, fmt.Sprintf("%s follows the cluster's public address, which is not looked up from here", name.Name))
		} else if slices.ContainsFunc(name.Claims, func(c view.Claim) bool { return c.Provider != "" && c.State.NeedsAttention() }) {
			r.names = append(r.names, fmt.Sprintf("%s stays as it is: %s", name.Name, name.Message))
		}
	}
	for _, problem := range plan.ObjectProblems {
		r.note("The %s would get a warning: %s", problem.Object, problem.Message)
	}
	if ttls > 0 {
		r.note("The TTL of %s changes to signpost's default. The annotation signpost.dev/ttl sets another.", view.Count(ttls, "record"))
	}
}
