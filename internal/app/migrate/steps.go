package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/app/shell"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// step is a sentence and the commands that carry it out.
type step struct {
	text     string
	commands []string
}

// command quotes each word, since labels and annotations of any Deployment end up in them.
func command(template string, words ...string) string {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = shell.Quote(word)
	}
	return fmt.Sprintf(template, quoted...)
}

// replaced lists the tools that the values stand in for.
func (r *Result) replaced() []*tool {
	hasCertificates := r.values.Certificates.Enabled
	return slices.DeleteFunc(slices.Clone(r.tools), func(t *tool) bool { return t.failed || t.isPartOfCertManager() && !hasCertificates })
}

// forEach gathers the commands for each replaced tool, without repeats.
func (r *Result) forEach(commands func(*tool) []string) (all []string) {
	for _, t := range r.replaced() {
		all = appendNew(all, commands(t)...)
	}
	return all
}

func (t *tool) kubectl(template string, words ...string) string {
	return command("kubectl -n %s ", t.deployment.Namespace) + command(template, words...)
}

func (t *tool) scale(replicas int32) string {
	return t.kubectl("scale deployment/%s --replicas=%s", t.deployment.Name, fmt.Sprint(replicas))
}

// flux is the command that suspends or resumes the tool's Flux object, if it has one.
func (i installer) flux(verb string) []string {
	kind := map[method]string{byFluxHelmRelease: "helmrelease", byFluxKustomization: "kustomization"}[i.method]
	if kind == "" {
		return nil
	}
	return []string{command("flux %s %s %s -n %s", verb, kind, i.object.Name, i.object.Namespace)}
}

func (r *Result) uses(methods ...method) bool {
	return slices.ContainsFunc(r.replaced(), func(t *tool) bool { return slices.Contains(methods, t.installer.method) })
}

func (r *Result) helmInstall() string {
	return command("helm upgrade --install signpost %s -n %s --create-namespace --values values.yaml --wait", r.Chart, r.Namespace)
}

func withCommands(steps ...step) []step {
	return slices.DeleteFunc(steps, func(s step) bool { return len(s.commands) == 0 })
}

// moveSteps can all be undone.
func (r *Result) moveSteps() []step {
	install := "Install signpost with the values that this command printed, saved as values.yaml."
	if r.uses(byFluxHelmRelease, byFluxKustomization, byArgoCD) {
		install += " Or commit them, as docs/gitops.md shows."
	}
	return withCommands(
		step{"Keep Flux or Argo CD from starting the old tools again. If a parent Application would undo this, pause that first.", r.forEach(func(t *tool) []string {
			if t.installer.method == byArgoCD {
				return []string{command("argocd app set %s --sync-policy none", t.installer.object.Name)}
			}
			return t.installer.flux("suspend")
		})},
		step{"Stop the old tools. Records and certificates stay as they are.", r.forEach(func(t *tool) []string { return []string{t.scale(0)} })},
		step{"Remove cert-manager's webhooks, which would now refuse every write to a Certificate.", r.forEach(func(t *tool) (commands []string) {
			for _, webhook := range t.webhooks {
				commands = append(commands, command("kubectl delete %s", webhook))
			}
			return commands
		})},
		step{install, []string{r.helmInstall()}},
		step{"Check the result.", []string{"signpost status"}},
	)
}

// backSteps apply until the old tools are removed.
func (r *Result) backSteps() []step {
	var swap, restore []string
	for _, t := range r.replaced() {
		if t.kind != externalDNS {
			continue
		}
		name, container := t.deployment.Name, t.container.Name
		swap = append(swap,
			t.kubectl("set image deployment/%s %s", name, container+"="+r.image()),
			t.kubectl("set env deployment/%s -c %s %s", name, container, "EXTERNAL_DNS_MIGRATE_FROM_TXT_OWNER="+r.Owner),
			t.scale(1))
		restore = append(restore,
			t.kubectl("set image deployment/%s %s", name, container+"="+t.container.Image),
			t.kubectl("set env deployment/%s -c %s EXTERNAL_DNS_MIGRATE_FROM_TXT_OWNER-", name, container))
	}
	start := "Start the old tools again."
	if r.uses(byKubectl) && r.values.Certificates.Enabled {
		start += " If cert-manager came from plain manifests, apply those again, which brings back its webhooks."
	}
	if r.uses(byArgoCD) {
		start += " Then turn Argo CD's automated sync on again."
	}
	return withCommands(
		step{"Stop signpost. Under Flux or Argo CD, take it out of Git instead. This deletes no record, Secret or CRD.", []string{command("helm uninstall signpost -n %s --wait", r.Namespace)}},
		step{"Let signpost's image turn the ownership marks back into external-dns's. Wait until each pod's log is quiet.", swap},
		step{"Put external-dns's image back.", restore},
		step{start, append(r.forEach(func(t *tool) []string { return []string{t.scale(max(t.replicas(), 1))} }), r.forEach(func(t *tool) (commands []string) {
			switch i := t.installer; {
			case len(t.webhooks) > 0 && i.stored != nil:
				commands = append(commands, command("helm rollback %s %s -n %s", i.release.Name, fmt.Sprint(i.stored.revision), i.stored.namespace))
			case i.method == byArgoCD:
				commands = append(commands, command("argocd app sync %s", i.object.Name))
			}
			return append(commands, t.installer.flux("resume")...)
		})...)},
	)
}

// removalSteps get rid of the old tools without deleting a CRD, and with it every Certificate, or an object that signpost reads.
func (r *Result) removalSteps() []step {
	// Flux keeps what this field manager sets.
	const keep = "annotate --overwrite --field-manager=flux-client-side-apply %s helm.sh/resource-policy=keep " +
		"kustomize.toolkit.fluxcd.io/prune=disabled argocd.argoproj.io/sync-options=Delete=false,Prune=false"
	var protect, adopt []string
	crds := "crd " + strings.Join(r.crds, " ")
	if len(r.crds) > 0 {
		protect = append(protect, "kubectl "+fmt.Sprintf(keep, crds))
		adopt = []string{
			"kubectl annotate --overwrite " + crds + command(" meta.helm.sh/release-name=signpost %s", "meta.helm.sh/release-namespace="+r.Namespace),
			"kubectl label --overwrite " + crds + " app.kubernetes.io/managed-by=Helm",
			r.helmInstall() + " --set-json 'crds.skip=[]'",
		}
	}
	for _, o := range r.inUse {
		protect = append(protect, command("kubectl -n %s "+keep, o.namespace, o.forKubectl()))
	}
	var namespaces []string
	for _, t := range r.replaced() {
		namespaces = appendNew(namespaces, t.deployment.Namespace)
	}
	if r.uses(byFluxHelmRelease, byFluxKustomization, byArgoCD) {
		protect = append(protect, "kubectl "+fmt.Sprintf(keep, "namespace "+strings.Join(namespaces, " ")))
	}
	steps := withCommands(step{"Protect the CRDs, and the Secrets and ConfigMaps that signpost reads. Keep the old namespaces: they hold credentials and ACME accounts.", protect})
	var done []installer
	for _, t := range r.replaced() {
		if !slices.Contains(done, t.installer) {
			done, steps = append(done, t.installer), append(steps, r.removal(t.installer))
		}
	}
	return append(steps, withCommands(step{
		"Hand the CRDs to signpost's chart, and take crds.skip out of values.yaml. If Helm 4 reports a conflict, add --force-conflicts. Under Flux or Argo CD, commit that change in place of the last command.", adopt,
	})...)
}

func (r *Result) removal(i installer) step {
	var deployments []string
	deletes := r.forEach(func(t *tool) []string {
		if t.installer != i {
			return nil
		}
		deployments = append(deployments, t.deployment.Name)
		return []string{t.kubectl("delete deployment/%s", t.deployment.Name)}
	})
	switch i.method {
	case byArgoCD:
		return step{fmt.Sprintf("If the Application %s holds nothing else, delete it without its objects, and take it out of Git. Otherwise take only these Deployments out of Git.", i.object.Name),
			append([]string{command("argocd app delete %s --cascade=false", i.object.Name)}, deletes...)}
	case byFluxKustomization:
		return step{fmt.Sprintf("Take the old tools out of the Kustomization %s in Git, but leave your Certificates, issuers and Secrets there. Then resume it.", i.object), i.flux("resume")}
	case byKubectl:
		return step{"Delete these Deployments. Do not give their manifests to `kubectl delete -f`, which would take the CRDs and the namespace too.", deletes}
	}
	first := ""
	if i.method == byFluxHelmRelease {
		first = fmt.Sprintf("Take the HelmRelease %s out of Git while it is suspended, so that Flux uninstalls nothing. ", i.object)
	}
	if i.stored == nil {
		return step{first + fmt.Sprintf("Delete the Deployments of the release %s. Do not uninstall it, since that may delete CRDs.", i.release), deletes}
	}
	for _, o := range i.stored.objects {
		if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, o.Kind) && !slices.Contains(deployments, o.Name) {
			return step{fmt.Sprintf("The release %s also runs %s. Turn the old tools off in its values, and make sure that its CRDs stay.", i.release, o.Name), nil}
		}
	}
	disposable, needed := r.deletedByUninstall(i)
	if len(needed) == 0 {
		return step{first + fmt.Sprintf("Uninstall the release %s, which holds nothing that you need.", i.release), []string{command("helm uninstall %s -n %s", i.release.Name, i.stored.namespace)}}
	}
	var names []string
	for _, o := range needed {
		names = append(names, o.kind+" "+o.name)
	}
	return step{
		first + fmt.Sprintf("Do not uninstall the release %s: that would delete %s, whatever their annotations say now. Delete its other objects, and make Helm forget it.", i.release, view.JoinFew(names)),
		append(deleteCommands(disposable), command("kubectl -n %s delete secret -l %s", i.stored.namespace, "owner=helm,name="+i.release.Name)),
	}
}

// deleteCommands has one command for each namespace of the objects.
func deleteCommands(objects []objectRef) (commands []string) {
	var namespaces []string
	arguments := map[string]string{}
	for _, o := range objects {
		namespaces = appendNew(namespaces, o.namespace)
		arguments[o.namespace] += command(" %s", o.forKubectl())
	}
	for _, namespace := range namespaces {
		commands = append(commands, command("kubectl -n %s delete --ignore-not-found", namespace)+arguments[namespace])
	}
	return commands
}

func (o objectRef) forKubectl() string { return strings.ToLower(o.kind) + "/" + o.name }
