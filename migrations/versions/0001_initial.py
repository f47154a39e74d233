"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "attempts",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_attempts")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_attempts_ends_at"), "attempts", ["ends_at"], unique=False)
    op.create_table(
        "heartbeat",
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("queues", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("worker", name=op.f("pk_heartbeat")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "job",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=True),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("is_fault", sa.Boolean(), nullable=False),
        sa.Column("queued_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_job")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_job_kind_subject_id"), "job", ["kind", "subject_id"], unique=False)
    op.create_index(op.f("ix_job_state"), "job", ["state"], unique=False)
    op.create_table(
        "mail",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=False),
        sa.Column("occasion", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mail")),
        sa.UniqueConstraint("kind", "subject_id", "occasion", name=op.f("uq_mail_kind_subject_id_occasion")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_mail_due_at"), "mail", ["due_at"], unique=False)
    op.create_table(
        "person",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("is_admin", sa.Boolean(), nullable=False),
        sa.Column("can_organise", sa.Boolean(), nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("disabled_at", sa.DateTime(), nullable=True),
        sa.Column("erased_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_person")),
        sa.UniqueConstraint("email", name=op.f("uq_person_email")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "request_count",
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("method", "route", "status", "bucket", name=op.f("pk_request_count")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "study",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("imported", sa.Boolean(), nullable=False),
        sa.Column("crossover", sa.Boolean(), nullable=False),
        sa.Column("quarter_turns", sa.Boolean(), nullable=False),
        sa.Column("close_after_hours", sa.Integer(), nullable=False),
        sa.Column("consent", sa.Text(), nullable=False),
        sa.Column("radius_um", sa.Double(), nullable=False),
        sa.Column("min_raters", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("launched_at", sa.DateTime(), nullable=True),
        sa.Column("closed_at", sa.DateTime(), nullable=True),
        sa.Column("results_shared_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_study")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor_id", sa.Integer(), nullable=True),
        sa.Column("study_id", sa.Integer(), nullable=True),
        sa.Column("case_id", sa.Integer(), nullable=True),
        sa.Column("person_id", sa.Integer(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("is_deviation", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["actor_id"], ["person.id"], name=op.f("fk_audit_actor_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_audit_case_id"), "audit", ["case_id"], unique=False)
    op.create_index(op.f("ix_audit_person_id"), "audit", ["person_id"], unique=False)
    op.create_index(op.f("ix_audit_study_id"), "audit", ["study_id"], unique=False)
    op.create_table(
        "credential",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("person_id", sa.Integer(), nullable=True),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("shown_to_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["person_id"], ["person.id"], name=op.f("fk_credential_person_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_credential")),
        sa.UniqueConstraint("hash", name=op.f("uq_credential_hash")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_credential_person_id"), "credential", ["person_id"], unique=False)
    op.create_table(
        "experiment",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("patients", sa.JSON(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=True),
        sa.Column("study_title", sa.Text(), nullable=True),
        sa.Column("references", sa.JSON(), nullable=True),
        sa.Column("sweep_png", sa.LargeBinary(), nullable=True),
        sa.Column("runs_drawn", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["job.id"], name=op.f("fk_experiment_job_id")),
        sa.ForeignKeyConstraint(["owner_id"], ["person.id"], name=op.f("fk_experiment_owner_id")),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_experiment_study_id"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_experiment")),
        sa.UniqueConstraint("owner_id", "name", name=op.f("uq_experiment_owner_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_experiment_study_id"), "experiment", ["study_id"], unique=False)
    op.create_table(
        "identity",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Integer(), nullable=True),
        sa.Column("ticket_hash", sa.Text(), nullable=True),
        sa.Column("ticket_expires_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["person_id"], ["person.id"], name=op.f("fk_identity_person_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_identity")),
        sa.UniqueConstraint("issuer", "subject", name=op.f("uq_identity_issuer_subject")),
        sa.UniqueConstraint("person_id", name=op.f("uq_identity_person_id")),
        sa.UniqueConstraint("ticket_hash", name=op.f("uq_identity_ticket_hash")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "label_set",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("origin", sa.String(20), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("recipe", sa.JSON(), nullable=False),
        sa.Column("min_score", sa.Double(), nullable=True),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("n_cases", sa.Integer(), nullable=False),
        sa.Column("n_points", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["owner_id"], ["person.id"], name=op.f("fk_label_set_owner_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_label_set")),
        sa.UniqueConstraint("owner_id", "name", name=op.f("uq_label_set_owner_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "member",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("person_id", sa.Integer(), nullable=True),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("role", sa.String(20), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("experience", sa.Text(), nullable=True),
        sa.Column("exposure", sa.Text(), nullable=True),
        sa.Column("invited_at", sa.DateTime(), nullable=False),
        sa.Column("joined_at", sa.DateTime(), nullable=True),
        sa.Column("consented_at", sa.DateTime(), nullable=True),
        sa.Column("active_at", sa.DateTime(), nullable=True),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["person_id"], ["person.id"], name=op.f("fk_member_person_id")),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_member_study_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_member")),
        sa.UniqueConstraint("study_id", "code", name=op.f("uq_member_study_id_code")),
        sa.UniqueConstraint("study_id", "email", name=op.f("uq_member_study_id_email")),
        sa.UniqueConstraint("study_id", "person_id", name=op.f("uq_member_study_id_person_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_member_person_id"), "member", ["person_id"], unique=False)
    op.create_table(
        "past_access",
        sa.Column("person_id", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["person.id"], name=op.f("fk_past_access_person_id")),
        sa.PrimaryKeyConstraint("person_id", "fingerprint", name=op.f("pk_past_access")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_past_access_fingerprint"), "past_access", ["fingerprint"], unique=False)
    op.create_table(
        "phase",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("phh3", sa.Boolean(), nullable=False),
        sa.Column("instructions", sa.Text(), nullable=False),
        sa.Column("min_coverage", sa.Double(), nullable=False),
        sa.Column("guided", sa.Boolean(), nullable=False),
        sa.Column("side_by_side", sa.Boolean(), nullable=False),
        sa.Column("gallery", sa.Boolean(), nullable=False),
        sa.Column("screening_magnification", sa.Integer(), nullable=False),
        sa.Column("practice", sa.String(20), nullable=False),
        sa.Column("tie_break", sa.Boolean(), nullable=False),
        sa.Column("candidates_from", sa.Text(), nullable=True),
        sa.Column("candidates_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_phase_study_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_phase")),
        sa.UniqueConstraint("study_id", "position", "kind", name=op.f("uq_phase_study_id_position_kind")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "picture",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("webp", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_picture_study_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest", "study_id", name=op.f("pk_picture")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "slide",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=True),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("info", sa.JSON(), nullable=True),
        sa.Column("mpp_x", sa.Double(), nullable=True),
        sa.Column("mpp_y", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["owner_id"], ["person.id"], name=op.f("fk_slide_owner_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_slide")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_slide_fingerprint"), "slide", ["fingerprint"], unique=False)
    op.create_index(op.f("ix_slide_folder"), "slide", ["folder"], unique=False)
    op.create_index(op.f("ix_slide_owner_id"), "slide", ["owner_id"], unique=False)
    op.create_table(
        "analysis",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("label_set_id", sa.Integer(), nullable=True),
        sa.Column("detection_id", sa.Integer(), nullable=True),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.Column("asked_stamp", sa.JSON(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("stamp", sa.JSON(), nullable=True),
        sa.Column("computed_at", sa.DateTime(), nullable=True),
        sa.Column("input_digest", sa.Text(), nullable=True),
        sa.Column("headlines", sa.JSON(), nullable=True),
        sa.Column("body", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["detection_id"], ["label_set.id"], name=op.f("fk_analysis_detection_id")),
        sa.ForeignKeyConstraint(["job_id"], ["job.id"], name=op.f("fk_analysis_job_id")),
        sa.ForeignKeyConstraint(["label_set_id"], ["label_set.id"], name=op.f("fk_analysis_label_set_id")),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_analysis_study_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_analysis")),
        sa.UniqueConstraint("study_id", "options", name=op.f("uq_analysis_study_id_options")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_analysis_detection_id"), "analysis", ["detection_id"], unique=False)
    op.create_index(op.f("ix_analysis_label_set_id"), "analysis", ["label_set_id"], unique=False)
    op.create_table(
        "assignment",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("member_id", sa.Integer(), nullable=False),
        sa.Column("phase_id", sa.Integer(), nullable=False),
        sa.Column("washout_days", sa.Double(), nullable=True),
        sa.Column("served_at", sa.DateTime(), nullable=True),
        sa.Column("closes_at", sa.DateTime(), nullable=True),
        sa.Column("reopened_at", sa.DateTime(), nullable=True),
        sa.Column("late_changes", sa.Integer(), nullable=False),
        sa.Column("practised_at", sa.DateTime(), nullable=True),
        sa.Column("attended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["member_id"], ["member.id"], name=op.f("fk_assignment_member_id")),
        sa.ForeignKeyConstraint(["phase_id"], ["phase.id"], name=op.f("fk_assignment_phase_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_assignment")),
        sa.UniqueConstraint("member_id", "phase_id", name=op.f("uq_assignment_member_id_phase_id")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "experiment_label_set",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("label_set_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiment.id"], name=op.f("fk_experiment_label_set_experiment_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["label_set_id"], ["label_set.id"], name=op.f("fk_experiment_label_set_label_set_id")),
        sa.PrimaryKeyConstraint("experiment_id", "label_set_id", name=op.f("pk_experiment_label_set")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_experiment_label_set_label_set_id"), "experiment_label_set", ["label_set_id"], unique=False
    )
    op.create_table(
        "experiment_run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("architecture", sa.Text(), nullable=False),
        sa.Column("label_set", sa.Text(), nullable=False),
        sa.Column("split", sa.Integer(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiment.id"], name=op.f("fk_experiment_run_experiment_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["job_id"], ["job.id"], name=op.f("fk_experiment_run_job_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_experiment_run")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_experiment_run_experiment_id"), "experiment_run", ["experiment_id"], unique=False)
    op.create_table(
        "invitation",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("member_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["hash"], ["credential.hash"], name=op.f("fk_invitation_hash"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["member_id"], ["member.id"], name=op.f("fk_invitation_member_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_invitation")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_invitation_member_id"), "invitation", ["member_id"], unique=False)
    op.create_table(
        "label",
        sa.Column("phase_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("colour", sa.Text(), nullable=False),
        sa.Column("counts", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["phase_id"], ["phase.id"], name=op.f("fk_label_phase_id")),
        sa.PrimaryKeyConstraint("phase_id", "position", name=op.f("pk_label")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "mark_import",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("contents", sa.Text(), nullable=True),
        sa.Column("choices", sa.JSON(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("done_at", sa.DateTime(), nullable=True),
        sa.Column("plan", sa.JSON(), nullable=True),
        sa.Column("label_set_id", sa.Integer(), nullable=True),
        sa.Column("study_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["label_set_id"], ["label_set.id"], name=op.f("fk_mark_import_label_set_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["owner_id"], ["person.id"], name=op.f("fk_mark_import_owner_id")),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_mark_import_study_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mark_import")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_mark_import_digest"), "mark_import", ["digest"], unique=False)
    op.create_index(op.f("ix_mark_import_label_set_id"), "mark_import", ["label_set_id"], unique=False)
    op.create_index(op.f("ix_mark_import_owner_id"), "mark_import", ["owner_id"], unique=False)
    op.create_index(op.f("ix_mark_import_study_id"), "mark_import", ["study_id"], unique=False)
    op.create_table(
        "model",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("architecture", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("label_set_id", sa.Integer(), nullable=True),
        sa.Column("start_from_id", sa.Integer(), nullable=True),
        sa.Column("patients", sa.JSON(), nullable=True),
        sa.Column("curves", sa.JSON(), nullable=True),
        sa.Column("record", sa.JSON(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("validation_ap", sa.Double(), nullable=True),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["job.id"], name=op.f("fk_model_job_id")),
        sa.ForeignKeyConstraint(["label_set_id"], ["label_set.id"], name=op.f("fk_model_label_set_id")),
        sa.ForeignKeyConstraint(["owner_id"], ["person.id"], name=op.f("fk_model_owner_id")),
        sa.ForeignKeyConstraint(["start_from_id"], ["model.id"], name=op.f("fk_model_start_from_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_model")),
        sa.UniqueConstraint("owner_id", "name", name=op.f("uq_model_owner_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_model_label_set_id"), "model", ["label_set_id"], unique=False)
    op.create_index(op.f("ix_model_start_from_id"), "model", ["start_from_id"], unique=False)
    op.create_table(
        "slide_case",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("patient", sa.Text(), nullable=True),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.Column("he_slide_id", sa.Integer(), nullable=False),
        sa.Column("phh3_slide_id", sa.Integer(), nullable=True),
        sa.Column("he_state", sa.String(20), nullable=False),
        sa.Column("phh3_state", sa.String(20), nullable=False),
        sa.Column("he_error", sa.Text(), nullable=True),
        sa.Column("phh3_error", sa.Text(), nullable=True),
        sa.Column("is_whole", sa.Boolean(), nullable=True),
        sa.Column("slide_x", sa.Integer(), nullable=False),
        sa.Column("slide_y", sa.Integer(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("margin", sa.Integer(), nullable=False),
        sa.Column("mpp_x", sa.Double(), nullable=False),
        sa.Column("mpp_y", sa.Double(), nullable=False),
        sa.Column("is_aligned", sa.Boolean(), nullable=False),
        sa.Column("landmarks", sa.JSON(), nullable=True),
        sa.Column("transform", sa.JSON(), nullable=True),
        sa.Column("quality", sa.JSON(), nullable=True),
        sa.Column("error_um", sa.Double(), nullable=True),
        sa.Column("accepted_at", sa.DateTime(), nullable=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("he_pyramid", sa.Text(), nullable=True),
        sa.Column("phh3_pyramid", sa.Text(), nullable=True),
        sa.Column("he_frozen_at", sa.DateTime(), nullable=True),
        sa.Column("phh3_frozen_at", sa.DateTime(), nullable=True),
        sa.Column("description_frozen_at", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["he_slide_id"], ["slide.id"], name=op.f("fk_slide_case_he_slide_id")),
        sa.ForeignKeyConstraint(["owner_id"], ["person.id"], name=op.f("fk_slide_case_owner_id")),
        sa.ForeignKeyConstraint(["phh3_slide_id"], ["slide.id"], name=op.f("fk_slide_case_phh3_slide_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_slide_case")),
        sa.UniqueConstraint("owner_id", "name", name=op.f("uq_slide_case_owner_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_slide_case_he_slide_id"), "slide_case", ["he_slide_id"], unique=False)
    op.create_index(op.f("ix_slide_case_owner_id"), "slide_case", ["owner_id"], unique=False)
    op.create_index(op.f("ix_slide_case_phh3_slide_id"), "slide_case", ["phh3_slide_id"], unique=False)
    op.create_table(
        "step",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("phase_id", sa.Integer(), nullable=False),
        sa.Column("washout_days", sa.Double(), nullable=False),
        sa.Column("opens_at", sa.DateTime(), nullable=True),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["phase_id"], ["phase.id"], name=op.f("fk_step_phase_id")),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_step_study_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_step")),
        sa.UniqueConstraint("study_id", "arm", "position", name=op.f("uq_step_study_id_arm_position")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "cluster",
        sa.Column("analysis_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("earlier", sa.Integer(), nullable=False),
        sa.Column("later", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("raters", sa.Integer(), nullable=False),
        sa.Column("votes_earlier", sa.Integer(), nullable=False),
        sa.Column("votes_later", sa.Integer(), nullable=False),
        sa.Column("is_figure_earlier", sa.Boolean(), nullable=False),
        sa.Column("is_figure_later", sa.Boolean(), nullable=False),
        sa.Column("disputed", sa.Boolean(), nullable=False),
        sa.Column("gained", sa.Boolean(), nullable=False),
        sa.Column("lost", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["analysis_id"], ["analysis.id"], name=op.f("fk_cluster_analysis_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["case_id"], ["slide_case.id"], name=op.f("fk_cluster_case_id")),
        sa.PrimaryKeyConstraint("analysis_id", "id", name=op.f("pk_cluster")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_cluster_case_id"), "cluster", ["case_id"], unique=False)
    op.create_table(
        "detection",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=True),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["label_set.id"], name=op.f("fk_detection_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["job_id"], ["job.id"], name=op.f("fk_detection_job_id")),
        sa.ForeignKeyConstraint(["model_id"], ["model.id"], name=op.f("fk_detection_model_id"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_detection")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_detection_model_id"), "detection", ["model_id"], unique=False)
    op.create_table(
        "label_set_case",
        sa.Column("label_set_id", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Integer(), nullable=False),
        sa.Column("n_points", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["slide_case.id"], name=op.f("fk_label_set_case_case_id")),
        sa.ForeignKeyConstraint(
            ["label_set_id"], ["label_set.id"], name=op.f("fk_label_set_case_label_set_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("label_set_id", "case_id", name=op.f("pk_label_set_case")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_label_set_case_case_id"), "label_set_case", ["case_id"], unique=False)
    op.create_table(
        "report_file",
        sa.Column("analysis_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["analysis_id"], ["analysis.id"], name=op.f("fk_report_file_analysis_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("analysis_id", "name", name=op.f("pk_report_file")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "study_case",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Integer(), nullable=False),
        sa.Column("excluded_at", sa.DateTime(), nullable=True),
        sa.Column("practice_id", sa.Integer(), nullable=True),
        sa.Column("reference", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["case_id"], ["slide_case.id"], name=op.f("fk_study_case_case_id")),
        sa.ForeignKeyConstraint(["practice_id"], ["phase.id"], name=op.f("fk_study_case_practice_id")),
        sa.ForeignKeyConstraint(["study_id"], ["study.id"], name=op.f("fk_study_case_study_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_study_case")),
        sa.UniqueConstraint("study_id", "case_id", name=op.f("uq_study_case_study_id_case_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_study_case_case_id"), "study_case", ["case_id"], unique=False)
    op.create_index(op.f("ix_study_case_practice_id"), "study_case", ["practice_id"], unique=False)
    op.create_table(
        "point",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("label_set_id", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["label_set_id", "case_id"],
            ["label_set_case.label_set_id", "label_set_case.case_id"],
            name=op.f("fk_point_label_set_id_case_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_point")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_point_label_set_id_case_id"), "point", ["label_set_id", "case_id"], unique=False)
    op.create_table(
        "read",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("study_case_id", sa.Integer(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("quarter_turns", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("finished_seq", sa.Integer(), nullable=True),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("late_comment", sa.Text(), nullable=True),
        sa.Column("seen_he", sa.LargeBinary(), nullable=False),
        sa.Column("seen_phh3", sa.LargeBinary(), nullable=False),
        sa.Column("coverage_he", sa.Double(), nullable=False),
        sa.Column("coverage_phh3", sa.Double(), nullable=False),
        sa.Column("active_seconds", sa.Double(), nullable=False),
        sa.Column("view", sa.JSON(), nullable=True),
        sa.Column("opened_at", sa.DateTime(), nullable=True),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignment.id"], name=op.f("fk_read_assignment_id")),
        sa.ForeignKeyConstraint(["study_case_id"], ["study_case.id"], name=op.f("fk_read_study_case_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_read")),
        sa.UniqueConstraint("assignment_id", "study_case_id", name=op.f("uq_read_assignment_id_study_case_id")),
        sa.UniqueConstraint("token", name=op.f("uq_read_token")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_read_assignment_id_state_study_case_id"),
        "read",
        ["assignment_id", "state", "study_case_id"],
        unique=False,
    )
    op.create_index(op.f("ix_read_study_case_id"), "read", ["study_case_id"], unique=False)
    op.create_table(
        "review_case",
        sa.Column("phase_id", sa.Integer(), nullable=False),
        sa.Column("study_case_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["phase_id"], ["phase.id"], name=op.f("fk_review_case_phase_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["study_case_id"], ["study_case.id"], name=op.f("fk_review_case_study_case_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("phase_id", "study_case_id", name=op.f("pk_review_case")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "candidate",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("phase_id", sa.Integer(), nullable=False),
        sa.Column("study_case_id", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["phase_id", "study_case_id"],
            ["review_case.phase_id", "review_case.study_case_id"],
            name=op.f("fk_candidate_phase_id_study_case_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_candidate")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_candidate_phase_id_study_case_id"), "candidate", ["phase_id", "study_case_id"], unique=False
    )
    op.create_table(
        "mark",
        sa.Column("read_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("label", sa.Integer(), nullable=False),
        sa.Column("opacity", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["read_id"], ["read.id"], name=op.f("fk_mark_read_id")),
        sa.PrimaryKeyConstraint("read_id", "id", name=op.f("pk_mark")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "mark_event",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("read_id", sa.Integer(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=True),
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("mark_id", sa.Text(), nullable=False),
        sa.Column("op", sa.String(20), nullable=False),
        sa.Column("x", sa.Double(), nullable=True),
        sa.Column("y", sa.Double(), nullable=True),
        sa.Column("label", sa.Integer(), nullable=True),
        sa.Column("opacity", sa.Double(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["read_id"], ["read.id"], name=op.f("fk_mark_event_read_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mark_event")),
        sa.UniqueConstraint("read_id", "client_id", name=op.f("uq_mark_event_read_id_client_id")),
        sa.UniqueConstraint("read_id", "seq", name=op.f("uq_mark_event_read_id_seq")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "visit",
        sa.Column("read_id", sa.Integer(), nullable=False),
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("active_seconds", sa.Double(), nullable=False),
        sa.Column("screen_width", sa.Integer(), nullable=False),
        sa.Column("screen_height", sa.Integer(), nullable=False),
        sa.Column("pixel_ratio", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["read_id"], ["read.id"], name=op.f("fk_visit_read_id")),
        sa.PrimaryKeyConstraint("read_id", "client_id", name=op.f("pk_visit")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "offer",
        sa.Column("read_id", sa.Integer(), nullable=False),
        sa.Column("mark_id", sa.Text(), nullable=False),
        sa.Column("candidate_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["candidate_id"], ["candidate.id"], name=op.f("fk_offer_candidate_id")),
        sa.ForeignKeyConstraint(["read_id"], ["read.id"], name=op.f("fk_offer_read_id")),
        sa.PrimaryKeyConstraint("read_id", "mark_id", name=op.f("pk_offer")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_offer_candidate_id"), "offer", ["candidate_id"], unique=False)
