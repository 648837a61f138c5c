//! Reading a job file, and every file that it names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use heddle_isa::{Config, Preference};
use toml::de::DeValue;

use heddle_compiler::MAX_STACK_BYTES;

use super::document::{Document, Value};
use super::texture::JobTexture;
use super::{Buffer, Expectation, Field, Job, JobArgument, JobLaunch, Variable};
use crate::array::{Tolerance, byte_count};
use crate::device::{check_room, find_symbol};
use crate::error::unknown;
use crate::{Argument, Array, ElementType, InputError, Module, Shape, read_text};

type Result<T> = std::result::Result<T, InputError>;

impl Job {
    /// Reads a job file, its module and its arrays.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with_fmad(path, None)
    }

    /// As [`read`](Self::read), with `fmad`, if it is given, in the place of the job's own key.
    pub fn read_with_fmad(path: &Path, fmad: Option<bool>) -> Result<Self> {
        let text = read_text(path)?;
        let document = Document { path, text: &text };
        let folder = path.parent().unwrap_or(Path::new(""));
        let reader =
            Reader { folder, inputs: vec![path.to_owned()], names: HashMap::new(), bytes: 0 };
        document.parse(|job| reader.job(document, job, fmad))
    }
}

struct Reader<'a> {
    folder: &'a Path,
    inputs: Vec<PathBuf>,
    /// Each buffer's place in the job's list, and after them each texture's.
    names: HashMap<String, usize>,
    /// The size of the buffers so far.
    bytes: u64,
}

impl Reader<'_> {
    fn job(mut self, document: Document, job: Value, fmad: Option<bool>) -> Result<Job> {
        let keys = ["module", "fmad", "buffers", "symbols", "textures", "launch", "simulation"];
        let [module, own_fmad, buffers, symbols, textures, launches, simulation] =
            job.fields("a table", keys)?;
        let module = module.ok_or_else(|| {
            job.error(
                "the job names no module; start it with a line like `module = \"kernel.ptx\"`",
            )
        })?;
        let fmad = fmad.or(own_fmad.map(Value::boolean).transpose()?).unwrap_or(true);
        let module = Module::read_with_fmad(&self.path(module)?, fmad)
            .map_err(|error| module.locate(error))?;

        let [config, stress] = match simulation {
            Some(table) => table.fields("a section with single brackets", ["config", "stress"])?,
            None => [None; 2],
        };
        let config = config.map(|name| self.config(name)).transpose()?;
        let stress = stress.map(Value::integer).transpose()?;
        let buffers = section(buffers)?.into_iter().map(|buffer| self.buffer(buffer));
        let buffers = buffers.collect::<Result<_>>()?;
        let textures = section(textures)?.into_iter().map(|texture| self.texture(texture));
        let textures = textures.collect::<Result<_>>()?;
        let variables = section(symbols)?.into_iter().map(|each| self.variable(each, &module));
        let variables = variables.collect::<Result<_>>()?;
        let launches = match launches {
            Some(launches) => launches.list("written `[[launch]]`, with double brackets")?,
            None => Vec::new(),
        };
        if launches.is_empty() {
            return Err(job.error("the job launches nothing; add a `[[launch]]` section"));
        }
        let launches =
            launches.into_iter().map(|each| self.launch(each, &module)).collect::<Result<_>>()?;
        Ok(Job {
            path: document.path.to_owned(),
            text: document.text.to_owned(),
            inputs: self.inputs,
            module,
            fmad,
            config,
            stress,
            buffers,
            textures,
            variables,
            launches,
        })
    }

    fn path(&mut self, name: Value) -> Result<PathBuf> {
        let path = self.folder.join(name.string()?);
        self.inputs.push(path.clone());
        Ok(path)
    }

    fn config(&mut self, name: Value) -> Result<PathBuf> {
        if Config::preset(name.string()?).is_some() {
            return Ok(name.string()?.into());
        }
        let path = self.path(name)?;
        if !path.is_file() {
            let (path, presets) = (path.display(), Config::PRESETS.join(", "));
            let message = format!("there is no file `{path}`, and the presets are: {presets}");
            return Err(name.error(message));
        }
        Ok(path)
    }

    fn array(&mut self, name: Value) -> Result<Array> {
        Array::read(&self.path(name)?).map_err(|error| name.locate(error))
    }

    fn buffer(&mut self, buffer: Value) -> Result<Buffer> {
        let name = buffer.name;
        if name.is_empty() || name.contains(|each: char| each.is_control() || r"/\:".contains(each))
        {
            return Err(buffer.error(format!(
                "{name:?} cannot name a buffer, since a buffer is saved in a file of its name"
            )));
        }
        let [file, element_type, count, expect, relative, absolute, in_data_share] = buffer
            .fields(
                "a table like `{ file = \"a.npy\" }` or `{ type = \"f32\", count = 64 }`",
                ["file", "type", "count", "expect", "rtol", "atol", "in_data_share"],
            )?;
        let element_type = element_type.map(|each| type_named(each, each.string()?)).transpose()?;
        let count = count.map(Value::integer::<u64>).transpose()?;
        let initial = file.map(|file| self.array(file)).transpose()?;

        let (element_type, shape) = match (&initial, element_type, count) {
            (Some(array), ..) => {
                let stated = (
                    element_type.unwrap_or(array.element_type()),
                    count.unwrap_or(array.elements().len() as u64),
                );
                agree(buffer, name, stated, array, "file")?;
                (array.element_type(), array.shape().to_vec())
            }
            (None, Some(element_type), Some(count)) => (element_type, vec![count]),
            _ => {
                let message = format!("buffer `{name}` needs a `file`, or a `type` and a `count`");
                return Err(buffer.error(message));
            }
        };
        let bytes = byte_count(element_type, &shape);
        self.bytes = self.bytes.saturating_add(bytes);
        check_room(self.bytes, bytes, &format!("buffer `{name}`"))
            .map_err(|error| buffer.locate(error))?;

        let expectation = match (expect, relative.or(absolute)) {
            (Some(expect), _) => {
                let array = self.array(expect)?;
                let count = bytes / element_type.size() as u64;
                agree(expect, name, (element_type, count), &array, "expected file")?;
                Some(Expectation { array, tolerance: tolerance(relative, absolute)? })
            }
            (None, Some(stray)) => {
                return Err(stray.error(format!("`{}` needs an `expect` file", stray.name)));
            }
            (None, None) => None,
        };
        self.names.insert(name.to_owned(), self.names.len());
        let name = name.to_owned();
        let in_data_share = in_data_share.map_or(Ok(false), Value::boolean)?;
        Ok(Buffer {
            name,
            offset: buffer.offset,
            in_data_share,
            element_type,
            shape,
            initial,
            expectation,
        })
    }

    fn texture(&mut self, texture: Value) -> Result<JobTexture> {
        if self.names.insert(texture.name.to_owned(), self.names.len()).is_some() {
            return Err(texture.error(format!("`{}` already names a buffer", texture.name)));
        }
        JobTexture::parse(texture, |file| self.array(file))
    }

    fn variable(&mut self, variable: Value, module: &Module) -> Result<Variable> {
        let name = variable.name;
        let (_, symbol) = find_symbol(module, name).map_err(|error| variable.locate(error))?;
        let [file] = variable.fields("a table like `{ file = \"a.npy\" }`", ["file"])?;
        let file = file.ok_or_else(|| variable.error(format!("`{name}` needs a `file`")))?;
        let array = self.array(file)?;
        let (bytes, room) = (array.bytes().len(), symbol.size as usize);
        if bytes > room {
            return Err(file.error(format!(
                "the file has {bytes} bytes of {}, but variable `{name}` holds {room}",
                array.element_type()
            )));
        }
        Ok(Variable { name: name.to_owned(), array })
    }

    fn launch(&self, launch: Value, module: &Module) -> Result<JobLaunch> {
        let [kernel, grid, block, shared, stack, prefer, arguments] = launch.fields(
            "a `[[launch]]` section",
            ["kernel", "grid", "block", "shared", "stack", "prefer", "args"],
        )?;
        let missing = |key: &str| launch.error(format!("this launch needs a `{key}`"));
        let kernel = kernel.ok_or_else(|| missing("kernel"))?;
        let grid = grid.ok_or_else(|| missing("grid"))?;
        let block = block.ok_or_else(|| missing("block"))?;

        let shape = Shape { grid: dimensions(grid)?, ..Shape::linear(1, 1) };
        shape.check().map_err(|error| grid.locate(error))?;
        let shared_bytes = shared.map_or(Ok(0), Value::integer)?;
        let shape = Shape { block: dimensions(block)?, shared_bytes, ..shape };
        shape.check().map_err(|error| block.locate(error))?;

        let stack_bytes = stack.map(|stack| match stack.integer()? {
            _ if !module.is_ptx() => {
                Err(stack.error("machine code keeps the stack of `heddle compile --stack`"))
            }
            bytes @ ..=MAX_STACK_BYTES => Ok(bytes),
            _ => Err(stack.error(format!("a thread's stack has at most {MAX_STACK_BYTES} bytes"))),
        });

        let items = arguments.map_or(Ok(Vec::new()), |list| list.list("a list"))?;
        Ok(JobLaunch {
            kernel: kernel.string()?.to_owned(),
            shape,
            stack_bytes: stack_bytes.transpose()?,
            preference: prefer.map_or(Ok(Preference::None), |it| {
                it.choice([("l1", Preference::L1), ("shared", Preference::Shared)])
            })?,
            arguments: items.into_iter().map(|item| self.argument(item)).collect::<Result<_>>()?,
            kernel_offset: kernel.offset,
            block_offset: block.offset,
            arguments_offset: arguments.unwrap_or(launch).offset,
        })
    }

    fn argument(&self, argument: Value) -> Result<JobArgument> {
        Ok(match argument.value {
            DeValue::String(_) => JobArgument::Buffer(self.buffer_named(argument)?),
            DeValue::Integer(_) => JobArgument::Number(Argument::Integer(argument.integer()?)),
            DeValue::Float(_) => JobArgument::Number(Argument::Float(argument.float()?)),
            DeValue::Boolean(truth) => JobArgument::Number(Argument::Integer((*truth).into())),
            _ => {
                let fields =
                    argument.list("buffers' names, numbers, and lists of a struct's fields");
                let fields = fields?.into_iter().map(|field| self.field(field));
                JobArgument::Struct(fields.collect::<Result<_>>()?)
            }
        })
    }

    fn field(&self, field: Value) -> Result<Field> {
        const FORM: &str = "one type and its value, like `{ f32 = 1.5 }` or `{ ptr = \"a\" }`";
        let Ok(&[field]) = field.entries(FORM).as_deref() else {
            return Err(field.error(format!("a struct's field is {FORM}")));
        };
        if field.name == "ptr" {
            return Ok(Field::Buffer(self.buffer_named(field)?));
        }
        let element_type = type_named(field, field.name)?;
        let bytes = match field.value {
            DeValue::Integer(_) => element_type.encode_integer(field.integer()?),
            _ => element_type.encode_float(field.float()?),
        };
        bytes.map(Field::Number).map_err(|why| field.error(format!("this field {why}")))
    }

    fn buffer_named(&self, value: Value) -> Result<usize> {
        let name = value.string()?;
        self.names.get(name).copied().ok_or_else(|| {
            let mut names: Vec<&str> = self.names.keys().map(String::as_str).collect();
            names.sort_by_key(|&name| self.names[name]);
            value.error(unknown("buffer", name, names))
        })
    }
}

fn section(table: Option<Value>) -> Result<Vec<Value>> {
    table.map_or(Ok(Vec::new()), |table| table.entries("a section with single brackets"))
}

fn type_named(place: Value, name: &str) -> Result<ElementType> {
    ElementType::from_name(name).ok_or_else(|| {
        let names: Vec<&str> = ElementType::ALL.iter().map(|each| each.name()).collect();
        place.error(format!("unknown type `{name}`; the types are: {}", names.join(", ")))
    })
}

/// Requires a file to have a buffer's type and count.
fn agree(
    place: Value,
    name: &str,
    (element_type, count): (ElementType, u64),
    array: &Array,
    file: &str,
) -> Result<()> {
    let (found_type, found) = (array.element_type(), array.elements().len() as u64);
    if (found_type, found) == (element_type, count) {
        return Ok(());
    }
    Err(place.error(format!(
        "buffer `{name}` has {count} of {element_type}, but its {file} has {found} of {found_type}"
    )))
}

fn tolerance(relative: Option<Value>, absolute: Option<Value>) -> Result<Tolerance> {
    let bound = |value: Option<Value>| match value {
        Some(value) if !(0.0..f64::INFINITY).contains(&value.float()?) => {
            Err(value.error(format!("`{}` must be finite and not negative", value.name)))
        }
        Some(value) => value.float(),
        None => Ok(0.0),
    };
    Ok(match relative.or(absolute) {
        Some(_) => Tolerance::Within { relative: bound(relative)?, absolute: bound(absolute)? },
        None => Tolerance::Exact,
    })
}

fn dimensions(value: Value) -> Result<[u32; 3]> {
    let items = match value.value {
        DeValue::Integer(_) => vec![value],
        _ => value.list("a whole number or a list of up to three, like `[32, 4]`")?,
    };
    if !(1..=3).contains(&items.len()) {
        let (name, count) = (value.name, items.len());
        return Err(value.error(format!("`{name}` has {count} dimensions; it must have 1 to 3")));
    }
    let mut sizes = [1; 3];
    for (size, item) in sizes.iter_mut().zip(items) {
        *size = item.integer()?;
    }
    Ok(sizes)
}
