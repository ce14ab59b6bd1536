//! The engine's settings, memory and threads.

use std::{num::NonZero, sync::Arc, thread, time::Duration};

use datafusion::{
    common::{TableReference, tree_node::TreeNodeRecursion},
    error::Result as EngineResult,
    execution::{
        SessionStateBuilder, SessionStateDefaults,
        disk_manager::DiskManagerBuilder,
        memory_pool::{FairSpillPool, MemoryPool},
        object_store::ObjectStoreRegistry,
        runtime_env::RuntimeEnvBuilder,
    },
    logical_expr::LogicalPlan,
    object_store::ObjectStore,
    optimizer::Analyzer,
    physical_plan::{SendableRecordBatchStream, execute_stream},
    prelude::{SQLOptions, SessionConfig, SessionContext},
    sql::{parser, sqlparser::ast::Statement},
};
use mirage_runtime::{Budget, Error, Result, worker};
use tokio::runtime::{Builder, Runtime};
use url::Url;

use crate::{
    arithmetic::{CheckedIntegers, Mixtures, RealDivision},
    failure::wrap,
    memory::Shares,
    provider::Provider,
    run::Tables,
};

/// The engine's operators may hold this share of the memory. Its batches on their way, and what is read
/// ahead, are not counted there.
const POOL_SHARE: f64 = 0.4;

/// Dozens of batches may be on their way, so with little memory they have fewer rows.
const MEMORY_PER_ROW: u64 = 120 << 10;

/// Each thread needs memory of its own.
const MEMORY_PER_THREAD: u64 = 64 << 20;
const MAX_THREADS: usize = 16;

/// Threads that read files, most of which wait for a source.
const MAX_READERS: usize = 48;

const SHARED_JOIN_BYTES: usize = 200 << 20;
const SHARED_JOIN_ROWS: usize = 8_000_000;

/// Each of them has batches on their way from the disk.
const RUNS_MERGED_AT_ONCE: usize = 8;

/// A reader that waits for its source is not waited for any longer.
const ABANDON_TIMEOUT: Duration = Duration::from_secs(1);

const STACK: usize = 16 << 20;

/// Tables of fewer bytes are not worth a second thread.
const SMALL: u64 = 1 << 20;

/// With this much, some tens of megabytes may go to waste in huge pages, and in the pages of files.
const AMPLE_MEMORY: u64 = 512 << 20;

/// How a query is run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// Tables are joined by a hash table of one side, which must fit.
    Quick,
    /// They are joined by sorting both sides, which can spill, and each sort keeps to its share.
    Frugal,
}

/// An engine that knows the tables of one query.
pub(crate) struct Engine {
    context: SessionContext,
    runtime: Option<Runtime>,
    is_small: bool,
}

fn settings(manner: Manner, memory: u64, threads: usize) -> SessionConfig {
    let rows = (memory / MEMORY_PER_ROW).clamp(64, 8192) as usize;
    // With one partition the engine never joins by sorting.
    let partitions = if manner == Manner::Frugal { threads.max(2) } else { threads };
    let mut config = SessionConfig::new().with_target_partitions(partitions).with_batch_size(rows);
    let options = config.options_mut();
    // `statement` has seen to the case of names.
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.enable_subquery_sort_elimination = false;
    options.sql_parser.parse_float_as_decimal = true;
    options.optimizer.prefer_hash_join = manner == Manner::Quick;
    options.execution.sort_spill_reservation_bytes = (memory / 64).min(10 << 20) as usize;
    // One shared table of the smaller side spares sorting the larger into partitions, but one thread builds it.
    options.optimizer.hash_join_single_partition_threshold = SHARED_JOIN_BYTES / threads;
    options.optimizer.hash_join_single_partition_threshold_rows = SHARED_JOIN_ROWS / threads;
    // Keys are often ids, of which a filter has left few. An array of those is still quicker than hashing.
    options.execution.perfect_hash_join_min_key_density = 0.002;
    config
}

/// Whether a plan only picks rows and columns, and so should keep the order of its input.
fn keeps_order(plan: &LogicalPlan) -> EngineResult<bool> {
    use LogicalPlan as P;
    let mut keeps_order = true;
    plan.apply_with_subqueries(|node| {
        keeps_order &= !matches!(node, P::Aggregate(_) | P::Join(_) | P::Sort(_) | P::Distinct(_));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(keeps_order)
}

impl Engine {
    pub(crate) fn new(tables: &Tables, manner: Manner) -> Result<Self> {
        let budget = Budget::current().ok_or_else(|| Error::fatal("internal error: no budget"))?;
        let memory = budget.limits().memory.saturating_sub(budget.memory_used());
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores.min((memory / MEMORY_PER_THREAD) as usize).clamp(1, MAX_THREADS);
        let size = (memory as f64 * POOL_SHARE) as usize;
        let pool: Arc<dyn MemoryPool> = match manner {
            Manner::Quick => Arc::new(FairSpillPool::new(size)),
            Manner::Frugal => Arc::new(Shares::new(size)),
        };
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(pool)
            // The worker itself keeps to the script's scratch space.
            .with_disk_manager_builder(
                DiskManagerBuilder::default()
                    .with_max_temp_directory_size(u64::MAX)
                    .with_max_spill_merge_fan_in(RUNS_MERGED_AT_ONCE),
            )
            .with_object_store_registry(Arc::new(NoStores))
            .build_arc()
            .map_err(Error::fatal)?;
        let mut planners = SessionStateDefaults::default_expr_planners();
        planners.insert(0, Arc::new(RealDivision));
        let mut rules = Analyzer::new().rules;
        rules.insert(0, Arc::new(Mixtures));
        rules.push(Arc::new(CheckedIntegers));
        let state = SessionStateBuilder::new()
            .with_config(settings(manner, memory, threads))
            .with_runtime_env(environment)
            .with_expr_planners(planners)
            .with_analyzer_rules(rules)
            .with_scalar_functions(SessionStateDefaults::default_scalar_functions())
            .with_higher_order_functions(SessionStateDefaults::default_higher_order_functions())
            .with_aggregate_functions(SessionStateDefaults::default_aggregate_functions())
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .with_table_function_list(SessionStateDefaults::default_table_functions())
            .build();
        let context = SessionContext::new_with_state(state);
        for (name, table) in tables {
            let provider = Provider {
                name: name.clone(),
                table: table.clone(),
                budget: budget.clone(),
                is_compacted: manner == Manner::Frugal || memory < AMPLE_MEMORY,
            };
            context
                .register_table(TableReference::bare(name.as_str()), Arc::new(provider))
                .map_err(Error::fatal)?;
        }
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .max_blocking_threads(MAX_READERS)
            .thread_stack_size(STACK)
            .enable_time()
            .build()?;
        let files = tables.values().flat_map(|table| table.files());
        let bytes = files
            .map(|file| file.found.stat.size.filter(|_| file.format.is_some() && !file.is_pipe()));
        let is_small = manner == Manner::Quick
            && !tables.is_empty()
            && bytes.sum::<Option<u64>>().is_some_and(|bytes| bytes < SMALL);
        if !is_small && memory >= AMPLE_MEMORY {
            worker::use_huge_pages();
        }
        Ok(Self { context, runtime: Some(runtime), is_small })
    }

    /// Runs `future` to its end, unless the budget is stopped first.
    pub(crate) fn wait<T>(&self, future: impl Future<Output = EngineResult<T>>) -> EngineResult<T> {
        let (Some(runtime), Some(budget)) = (&self.runtime, Budget::current()) else {
            return Err(wrap(Error::fatal("internal error: no budget")));
        };
        runtime.block_on(async {
            tokio::select! {
                done = future => done,
                why = budget.stopped() => Err(wrap(why.into())),
            }
        })
    }

    /// Ends a query that has failed, and waits a moment for its operators to give their memory back.
    pub(crate) fn abandon(mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(ABANDON_TIMEOUT);
        }
    }

    /// Plans a statement, and starts it.
    pub(crate) async fn start(
        &self,
        statement: Statement,
    ) -> EngineResult<SendableRecordBatchStream> {
        let mut state = self.context.state();
        let plan =
            state.statement_to_plan(parser::Statement::Statement(Box::new(statement))).await?;
        SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false)
            .verify_plan(&plan)?;
        if self.is_small || keeps_order(&plan)? {
            state.config_mut().options_mut().execution.target_partitions = 1;
        }
        execute_stream(state.create_physical_plan(&plan).await?, state.task_ctx())
    }
}

impl Drop for Engine {
    /// A reader may be waiting for a source, which is no reason for the command to wait.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// In place of the engine's own list, which has the host's disk in it.
#[derive(Debug)]
struct NoStores;

impl ObjectStoreRegistry for NoStores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> EngineResult<Arc<dyn ObjectStore>> {
        datafusion::common::plan_err!("{url} cannot be reached")
    }
}
