// Package controller is an operator on which hunts are tested. For each Notice it keeps numbered
// ConfigMaps with the text, a Secret with a random token, and an index ConfigMap that has no owner
// and is removed by a finalizer.
//
// It is correct, unless the variable BUG names one of the bugs that are planted below.
package controller

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "lab.example/notices/api/v1"
)

const (
	finalizer = "lab.example/index"
	retrying  = "lab.example/retrying"
	maxCopies = 3
)

var bug = os.Getenv("BUG")

// +kubebuilder:rbac:groups=hunt.lab.example,resources=notices;notices/status;notices/finalizers,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups="",resources=configmaps;secrets,verbs=get;list;watch;create;update;delete

type NoticeReconciler struct {
	client.Client
	Scheme *runtime.Scheme
	live   client.Reader
	// The notices for which this process has made a token.
	issued map[string]bool
}

func (r *NoticeReconciler) SetupWithManager(manager ctrl.Manager) error {
	r.live, r.issued = manager.GetAPIReader(), map[string]bool{}
	if bug == "trusts-the-cache" {
		r.live = r.Client
	}
	controller := ctrl.NewControllerManagedBy(manager).
		For(&v1.Notice{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, replaced))).
		Owns(&corev1.Secret{})
	if bug != "unwatched-child" {
		controller = controller.Owns(&corev1.ConfigMap{})
	}
	return controller.Complete(r)
}

// A relist shows an object that was deleted and created again as an update, with the same generation.
var replaced = predicate.NewPredicateFuncs(func(notice client.Object) bool {
	return !controllerutil.ContainsFinalizer(notice, finalizer)
})

func (r *NoticeReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	notice := &v1.Notice{}
	if err := r.live.Get(ctx, request.NamespacedName, notice); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !notice.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.finalize(ctx, notice)
	}
	if controllerutil.AddFinalizer(notice, finalizer) {
		if err := r.Update(ctx, notice); err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.publish(ctx, notice); err != nil {
		// The error is retried, so the annotation is only a courtesy.
		_ = r.annotate(ctx, notice, `"true"`)
		return ctrl.Result{}, err
	}
	if notice.Annotations[retrying] != "" {
		if err := r.annotate(ctx, notice, "null"); err != nil && bug != "drops-second-error" {
			return ctrl.Result{}, err
		}
	}
	if bug == "polls" {
		return ctrl.Result{RequeueAfter: 10 * time.Millisecond}, nil
	}
	return ctrl.Result{}, nil
}

func (r *NoticeReconciler) annotate(ctx context.Context, notice *v1.Notice, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s}}}`, notice.UID, retrying, value)
	return r.Patch(ctx, notice, client.RawPatch(types.MergePatchType, patch))
}

func named(notice *v1.Notice, suffix any) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: notice.Namespace, Name: fmt.Sprint(notice.Name, "-", suffix)}
}

func (r *NoticeReconciler) finalize(ctx context.Context, notice *v1.Notice) error {
	if !controllerutil.RemoveFinalizer(notice, finalizer) {
		return nil
	}
	if bug != "forgets-the-index" {
		if err := r.Delete(ctx, &corev1.ConfigMap{ObjectMeta: named(notice, "index")}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return r.Update(ctx, notice)
}

func (r *NoticeReconciler) publish(ctx context.Context, notice *v1.Notice) error {
	for number := 1; number <= maxCopies; number++ {
		if err := r.publishCopy(ctx, notice, number); err != nil {
			return err
		}
	}
	if err := r.issueToken(ctx, notice); err != nil {
		return err
	}
	index := &corev1.ConfigMap{ObjectMeta: named(notice, "index")}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(index), index); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		if err := r.Create(ctx, index); err != nil {
			return err
		}
	}

	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Published"}
	changed := meta.SetStatusCondition(&notice.Status.Conditions, ready)
	if !changed && (notice.Status.ObservedGeneration == notice.Generation || bug == "first-generation") {
		return nil
	}
	notice.Status.ObservedGeneration = notice.Generation
	return r.Status().Update(ctx, notice)
}

func (r *NoticeReconciler) publishCopy(ctx context.Context, notice *v1.Notice, number int) error {
	sheet := &corev1.ConfigMap{ObjectMeta: named(notice, number)}
	// Only the mutating webhook keeps this from being nil.
	if number > *notice.Spec.Copies {
		if err := r.Get(ctx, client.ObjectKeyFromObject(sheet), sheet); err != nil || bug == "keeps-the-surplus" {
			return client.IgnoreNotFound(err)
		}
		return client.IgnoreNotFound(r.Delete(ctx, sheet))
	}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, sheet, func() error {
		sheet.Data = map[string]string{"text": notice.Spec.Text}
		if notice.Spec.Signature != nil || bug == "needs-a-signature" {
			sheet.Data["signature"] = *notice.Spec.Signature
		}
		return controllerutil.SetControllerReference(notice, sheet, r.Scheme)
	})
	return err
}

func (r *NoticeReconciler) issueToken(ctx context.Context, notice *v1.Notice) error {
	wasIssued := r.issued[string(notice.UID)]
	if bug == "remembers-the-name" && r.issued[notice.Name] && !wasIssued {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: named(notice, "token")}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, secret, func() error {
		if secret.Data == nil || (bug == "token-in-memory" && !wasIssued) {
			secret.Data = map[string][]byte{"token": []byte(rand.Text())}
		}
		return controllerutil.SetControllerReference(notice, secret, r.Scheme)
	})
	r.issued[string(notice.UID)], r.issued[notice.Name] = err == nil, true
	return err
}
