//! The engine's settings, memory and threads.

use std::{num::NonZero, sync::Arc, thread};

use datafusion::{
    common::{TableReference, tree_node::TreeNodeRecursion},
    error::Result as EngineResult,
    execution::{
        SessionStateBuilder, SessionStateDefaults, disk_manager::DiskManagerBuilder,
        memory_pool::FairSpillPool, object_store::ObjectStoreRegistry,
        runtime_env::RuntimeEnvBuilder,
    },
    logical_expr::LogicalPlan,
    object_store::ObjectStore,
    optimizer::Analyzer,
    physical_plan::{SendableRecordBatchStream, execute_stream},
    prelude::{SQLOptions, SessionConfig, SessionContext},
    sql::{parser, sqlparser::ast::Statement},
};
use mirage_runtime::{Budget, Error, Result};
use tokio::runtime::{Builder, Runtime};
use url::Url;

use crate::{
    arithmetic::{CheckedIntegers, FloatsWin, RealDivision},
    failure::wrap,
    provider::Provider,
    run::Tables,
};

/// The engine's operators may hold this share of the memory. Its batches on their way, and what is read
/// ahead, are not counted there.
const POOL_SHARE: f64 = 0.5;

/// Dozens of batches may be on their way, so with little memory they have fewer rows.
const MEMORY_PER_ROW: u64 = 120 << 10;

/// Each thread needs memory of its own.
const MEMORY_PER_THREAD: u64 = 64 << 20;
const MAX_THREADS: usize = 16;

/// Threads that read files, most of which wait for a source.
const MAX_READERS: usize = 48;

const STACK: usize = 16 << 20;

/// Tables of fewer bytes are not worth a second thread.
const SMALL: u64 = 1 << 20;

/// How tables are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Joins {
    /// By a hash table of one side, which must fit.
    InMemory,
    /// By sorting both sides, which can spill.
    Sorted,
}

/// An engine that knows the tables of one query.
pub(crate) struct Engine {
    context: SessionContext,
    runtime: Option<Runtime>,
    is_small: bool,
}

fn settings(joins: Joins, memory: u64, threads: usize) -> SessionConfig {
    let rows = (memory / MEMORY_PER_ROW).clamp(64, 8192) as usize;
    let mut config = SessionConfig::new().with_target_partitions(threads).with_batch_size(rows);
    let options = config.options_mut();
    // `statement` has seen to the case of names.
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.parse_float_as_decimal = true;
    options.optimizer.prefer_hash_join = joins == Joins::InMemory;
    options.execution.sort_spill_reservation_bytes = (memory / 32).min(10 << 20) as usize;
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
    pub(crate) fn new(tables: &Tables, joins: Joins) -> Result<Self> {
        let budget = Budget::current().ok_or_else(|| Error::fatal("internal error: no budget"))?;
        let memory = budget.limits().memory.saturating_sub(budget.memory_used());
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores.min((memory / MEMORY_PER_THREAD) as usize).clamp(1, MAX_THREADS);
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new((memory as f64 * POOL_SHARE) as usize)))
            // The worker itself keeps to the script's scratch space.
            .with_disk_manager_builder(
                DiskManagerBuilder::default().with_max_temp_directory_size(u64::MAX),
            )
            .with_object_store_registry(Arc::new(NoStores))
            .build_arc()
            .map_err(Error::fatal)?;
        let mut planners = SessionStateDefaults::default_expr_planners();
        planners.insert(0, Arc::new(RealDivision));
        let mut rules = Analyzer::new().rules;
        rules.insert(0, Arc::new(FloatsWin));
        rules.push(Arc::new(CheckedIntegers));
        let state = SessionStateBuilder::new()
            .with_config(settings(joins, memory, threads))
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
            let provider =
                Provider { name: name.clone(), table: table.clone(), budget: budget.clone() };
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
        let is_small =
            !tables.is_empty() && bytes.sum::<Option<u64>>().is_some_and(|bytes| bytes < SMALL);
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
    /// A reader may be waiting for a source, which is no reason for the next attempt to wait.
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
